// Builds and launches an exported OpenCL kernel. It stands alone, because exported libraries get a
// copy. A status is a cl_int.
#pragma once

#include <pthread.h>

#include <cstddef>
#include <cstdint>
#include <new>

#include "../../runtime/integer_limits.h"
#include "../build_options.h"
#include "../enqueue.h"
#include "binary_cache.h"

namespace hone_opencl {

inline int supported() { return library() != nullptr; }

struct Calls {
  int set_argument(unsigned index, size_t bytes, const void* value) const {
    return HONE_OPENCL(int, clSetKernelArg, kernel, index, bytes, value);
  }
  int enqueue_range(unsigned axes, const size_t* first, const size_t* count,
                    const size_t* group) const {
    return HONE_OPENCL(int, clEnqueueNDRangeKernel, queue, kernel, axes, first, count, group, 0U,
                       kNone, kNone);
  }
  int flush() const { return HONE_OPENCL(int, clFlush, queue); }
  void* make_image(const ImageFormat& format, const ImageDescription& description,
                   int& status) const {
    constexpr unsigned kKernelContext = 0x1193;
    constexpr uint64_t kReadOnly = 4;
    void* context = nullptr;
    HONE_OPENCL(int, clGetKernelInfo, kernel, kKernelContext, sizeof context,
                static_cast<void*>(&context), kNone);
    return HONE_OPENCL(void*, clCreateImage, context, kReadOnly, &format, &description, kNone,
                       &status);
  }
  static void ask(const void* memory, unsigned what, void* value) {
    HONE_OPENCL(int, clGetMemObjectInfo, memory, what, sizeof(size_t), value, kNone);
  }
  static int retain(void* memory) { return HONE_OPENCL(int, clRetainMemObject, memory); }
  static void release(void* memory) { HONE_OPENCL(int, clReleaseMemObject, memory); }

  void* kernel;
  void* queue;
};

struct Loaded {
  static constexpr size_t kMostSteps = 8;

  void* program = nullptr;
  const hone_launch::Step* steps = nullptr;
  void* kernels[kMostSteps] = {};
  mutable Image images[kMostSteps] = {};
  // A kernel's arguments are its state, so only one thread at a time may launch it.
  mutable pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
};

// After a failure its steps do nothing.
class Call {
 public:
  Call(const Loaded* loaded, void* queue)
      : loaded_(loaded), queue_(queue), status_(loaded == nullptr ? kInvalidValue : 0) {
    if (loaded_ != nullptr) pthread_mutex_lock(&loaded_->mutex);
  }
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call() {
    if (loaded_ != nullptr) pthread_mutex_unlock(&loaded_->mutex);
  }

  void launch(int first, int end, const void* const* buffers) {
    for (int i = first; status_ == 0 && i < end; ++i) {
      const Calls calls{loaded_->kernels[i], queue_};
      int argument = 0;
      status_ = set_arguments(calls, loaded_->steps[i], buffers, loaded_->images[i], argument);
      if (status_ == 0) status_ = enqueue(calls, loaded_->steps[i]);
    }
  }

  // This waits for the queue.
  void check(const hone_limits::Shape& shape, const hone_limits::Constants& constants) {
    if (status_ != 0) return;
    status_ =
        hone_limits::check(shape, constants, [this](const void* from, void* to, size_t bytes) {
          return HONE_OPENCL(int, clEnqueueReadBuffer, queue_, from, 1U, size_t{0}, bytes, to, 0U,
                             kNone, kNone);
        });
  }

  int status() const { return status_; }

 private:
  const Loaded* loaded_;
  void* queue_;
  int status_;
};

template <class Kernel>
int destroy(Kernel* kernel) {
  if (kernel == nullptr) return 0;
  for (Image& image : kernel->images) release<Calls>(image);
  for (void* each : kernel->kernels) {
    if (each != nullptr) HONE_OPENCL(int, clReleaseKernel, each);
  }
  const int status =
      kernel->program == nullptr ? 0 : HONE_OPENCL(int, clReleaseProgram, kernel->program);
  delete kernel;
  return status;
}

// Whatever the status, a `program` that is not null is to be released.
inline int build(void* context, void* device, const char* source, void*& program) {
  constexpr unsigned kDeviceExtensions = 0x1030;
  char extensions[16384] = {};  // NOLINT(modernize-avoid-c-arrays)
  HONE_OPENCL(int, clGetDeviceInfo, device, kDeviceExtensions, sizeof extensions - 1,
              &extensions[0], kNone);
  const char* options = hone_build_options(extensions);
  const auto finish = [&] {
    return HONE_OPENCL(int, clBuildProgram, program, 1U, &device, options, kNone, kNone);
  };
  const CachedBinary cached(device, source, options);
  if ((program = cached.load(context, device)) != nullptr) {
    if (finish() == 0) return 0;
    HONE_OPENCL(int, clReleaseProgram, program);
  }
  int status = 0;
  program = HONE_OPENCL(void*, clCreateProgramWithSource, context, 1U, &source, kNone, &status);
  if (status == 0) status = finish();
  if (status == 0) cached.store(program);
  return status;
}

// Another driver may give it more registers, and so smaller groups, than the one that it was tuned
// on.
inline int make_kernel(void* program, void* device, const hone_launch::Step& step, void*& kernel) {
  constexpr unsigned kKernelGroupSize = 0x11b0;
  int status = 0;
  kernel = HONE_OPENCL(void*, clCreateKernel, program, step.entry, &status);
  size_t most = 0;
  if (status == 0)
    status = HONE_OPENCL(int, clGetKernelWorkGroupInfo, kernel, device, kKernelGroupSize,
                         sizeof most, &most, kNone);
  return status == 0 && most < step.group[0] * step.group[1] * step.group[2] ? kGroupTooLarge
                                                                             : status;
}

inline int load(Loaded& loaded, void* queue, const char* source, size_t steps) {
  constexpr unsigned kQueueContext = 0x1090;
  constexpr unsigned kQueueDevice = 0x1091;
  constexpr unsigned kQueueProperties = 0x1093;
  constexpr uint64_t kOutOfOrder = 1;
  const auto ask = [queue](unsigned what, auto* value) {
    return HONE_OPENCL(int, clGetCommandQueueInfo, queue, what, sizeof(uint64_t),
                       static_cast<void*>(value), kNone);
  };
  void* context = nullptr;
  void* device = nullptr;
  uint64_t properties = 0;
  int status = ask(kQueueContext, &context);
  if (status == 0) status = ask(kQueueDevice, &device);
  if (status == 0) status = ask(kQueueProperties, &properties);
  if (status != 0) return status;
  if ((properties & kOutOfOrder) != 0) return kInvalidValue;
  status = build(context, device, source, loaded.program);
  for (size_t i = 0; status == 0 && i < steps; ++i)
    status = make_kernel(loaded.program, device, loaded.steps[i], loaded.kernels[i]);
  return status;
}

template <class Kernel, size_t Count>
int create(Kernel** made, void* queue, const unsigned char* source,
           const hone_launch::Step (&steps)[Count]) {
  static_assert(Count <= Loaded::kMostSteps);
  *made = nullptr;
  if (supported() == 0) return kNoDevice;
  auto* kernel = new (std::nothrow) Kernel;
  if (kernel == nullptr) return kOutOfMemory;
  kernel->steps = steps;
  const int status = load(*kernel, queue, reinterpret_cast<const char*>(source), Count);
  if (status == 0) {
    *made = kernel;
  } else {
    destroy(kernel);
  }
  return status;
}

}  // namespace hone_opencl
