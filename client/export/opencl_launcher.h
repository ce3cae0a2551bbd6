// Builds and launches an exported OpenCL kernel. It stands alone, because exported libraries get a
// copy, and it needs no OpenCL header or library to build. A status is a cl_int.
#pragma once

#include <dlfcn.h>
#include <pthread.h>

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <new>

#include "build_options.h"
#include "integer_limits.h"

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

struct Entry {
  const char* name;
  size_t group;
  void* kernel = nullptr;
};

struct Loaded {
  static constexpr size_t kMostEntries = 8;

  void* program = nullptr;
  Entry entries[kMostEntries] = {};  // NOLINT(modernize-avoid-c-arrays)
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

  // In slices of so many groups, each of which a watchdog sees as a job of its own.
  void launch(int number, size_t groups, size_t slice, std::initializer_list<const void*> buffers) {
    if (status_ != 0) return;
    const Entry& entry = loaded_->entries[number];
    for (unsigned i = 0; status_ == 0 && i < buffers.size(); ++i)
      status_ =
          HONE_OPENCL(int, clSetKernelArg, entry.kernel, i, sizeof(void*), buffers.begin() + i);
    for (size_t first = 0; status_ == 0 && first < groups; first += slice) {
      const size_t offset = first * entry.group;
      const size_t count = (groups - first < slice ? groups - first : slice) * entry.group;
      status_ = HONE_OPENCL(int, clEnqueueNDRangeKernel, queue_, entry.kernel, 1U, &offset, &count,
                            &entry.group, 0U, kNone, kNone);
      if (status_ == 0 && slice < groups) status_ = HONE_OPENCL(int, clFlush, queue_);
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
  for (const Entry& entry : kernel->entries) {
    if (entry.kernel != nullptr) HONE_OPENCL(int, clReleaseKernel, entry.kernel);
  }
  const int status =
      kernel->program == nullptr ? 0 : HONE_OPENCL(int, clReleaseProgram, kernel->program);
  delete kernel;
  return status;
}

inline int load(Loaded& loaded, void* queue, const char* source,
                std::initializer_list<Entry> entries) {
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
  if ((properties & kOutOfOrder) != 0 || entries.size() > Loaded::kMostEntries)
    return kInvalidValue;
  char extensions[16384] = {};  // NOLINT(modernize-avoid-c-arrays)
  HONE_OPENCL(int, clGetDeviceInfo, device, kDeviceExtensions, sizeof extensions - 1,
              &extensions[0], kNone);
  loaded.program =
      HONE_OPENCL(void*, clCreateProgramWithSource, context, 1U, &source, kNone, &status);
  if (status == 0)
    status = HONE_OPENCL(int, clBuildProgram, loaded.program, 1U, &device,
                         hone_build_options(extensions), kNone, kNone);
  for (size_t i = 0; status == 0 && i < entries.size(); ++i) {
    Entry& entry = loaded.entries[i] = entries.begin()[i];
    entry.kernel = HONE_OPENCL(void*, clCreateKernel, loaded.program, entry.name, &status);
    // Another driver may give it more registers, and so smaller groups, than the one that it was
    // tuned on.
    size_t most = 0;
    if (status == 0)
      status = HONE_OPENCL(int, clGetKernelWorkGroupInfo, entry.kernel, device, kKernelGroupSize,
                           sizeof most, &most, kNone);
    if (status == 0 && most < entry.group) status = kGroupTooLarge;
  }
  return status;
}

template <class Kernel>
int create(Kernel** made, void* queue, const unsigned char* source,
           std::initializer_list<Entry> entries) {
  *made = nullptr;
  if (supported() == 0) return kNoDevice;
  auto* kernel = new (std::nothrow) Kernel;
  if (kernel == nullptr) return kOutOfMemory;
  const int status = load(*kernel, queue, reinterpret_cast<const char*>(source), entries);
  if (status == 0) {
    *made = kernel;
  } else {
    destroy(kernel);
  }
  return status;
}

}  // namespace hone_opencl
