// Builds and launches an exported OpenCL kernel. It stands alone, because exported libraries get a
// copy, and it needs no OpenCL header or library to build. A status is a cl_int.
#pragma once

#include <dlfcn.h>
#include <pthread.h>

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <new>

#include "../../runtime/integer_limits.h"
#include "../build_options.h"
#include "../enqueue.h"

#if defined(__aarch64__) && defined(__GLIBC__)
// The first versions, so that a library that was built on a newer system loads on a board's older
// one.
__asm__(".symver dlopen,dlopen@GLIBC_2.17\n.symver dlsym,dlsym@GLIBC_2.17");
#endif

namespace hone_opencl {

constexpr int kNoDevice = -1;
constexpr int kOutOfMemory = -6;
constexpr int kInvalidValue = -30;
constexpr int kGroupTooLarge = -54;

inline bool has_platform(void* library) {
  const auto list =
      reinterpret_cast<int (*)(unsigned, void*, unsigned*)>(dlsym(library, "clGetPlatformIDs"));
  unsigned count = 0;
  return list != nullptr && list(0, nullptr, &count) == 0 && count > 0;
}

// The one that the program has linked or loaded comes first, since its queue is from there.
inline void* find_library() {
  if (void* program = dlopen(nullptr, RTLD_NOW); has_platform(program)) return program;
  for (const int flags : {RTLD_NOW | RTLD_NOLOAD, RTLD_NOW}) {
    for (const char* name : {"libOpenCL.so.1", "libOpenCL.so", "libGLES_mali.so", "libmali.so"}) {
      if (void* library = dlopen(name, flags); library != nullptr && has_platform(library))
        return library;
    }
  }
  return nullptr;
}

inline void* library() {
  static void* const found = find_library();
  return found;
}

// Takes the types of the function's parameters from its first call. There must be a library().
#define HONE_OPENCL(Result, symbol, ...)                                    \
  [](auto... given) {                                                       \
    using Function = Result (*)(decltype(given)...);                        \
    static const auto function =                                            \
        reinterpret_cast<Function>(dlsym(hone_opencl::library(), #symbol)); \
    return function(given...);                                              \
  }(__VA_ARGS__)

constexpr void* kNone = nullptr;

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

  void* kernel;
  void* queue;
};

struct Loaded {
  static constexpr size_t kMostSteps = 8;

  void* program = nullptr;
  const hone_launch::Step* steps = nullptr;
  void* kernels[kMostSteps] = {};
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
      status_ = set_arguments(calls, loaded_->steps[i], buffers, argument);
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
  for (void* each : kernel->kernels) {
    if (each != nullptr) HONE_OPENCL(int, clReleaseKernel, each);
  }
  const int status =
      kernel->program == nullptr ? 0 : HONE_OPENCL(int, clReleaseProgram, kernel->program);
  delete kernel;
  return status;
}

inline int load(Loaded& loaded, void* queue, const char* source, size_t steps) {
  constexpr unsigned kDeviceExtensions = 0x1030;
  constexpr unsigned kQueueContext = 0x1090;
  constexpr unsigned kQueueDevice = 0x1091;
  constexpr unsigned kQueueProperties = 0x1093;
  constexpr unsigned kKernelGroupSize = 0x11b0;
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
  char extensions[16384] = {};  // NOLINT(modernize-avoid-c-arrays)
  HONE_OPENCL(int, clGetDeviceInfo, device, kDeviceExtensions, sizeof extensions - 1,
              &extensions[0], kNone);
  loaded.program =
      HONE_OPENCL(void*, clCreateProgramWithSource, context, 1U, &source, kNone, &status);
  if (status == 0)
    status = HONE_OPENCL(int, clBuildProgram, loaded.program, 1U, &device,
                         hone_build_options(extensions), kNone, kNone);
  for (size_t i = 0; status == 0 && i < steps; ++i) {
    const hone_launch::Step& step = loaded.steps[i];
    loaded.kernels[i] = HONE_OPENCL(void*, clCreateKernel, loaded.program, step.entry, &status);
    // Another driver may give it more registers, and so smaller groups, than the one that it was
    // tuned on.
    size_t most = 0;
    if (status == 0)
      status = HONE_OPENCL(int, clGetKernelWorkGroupInfo, loaded.kernels[i], device,
                           kKernelGroupSize, sizeof most, &most, kNone);
    if (status == 0 && most < step.group[0] * step.group[1] * step.group[2])
      status = kGroupTooLarge;
  }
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
