// Loads and launches an exported CUBIN. It stands alone, because exported libraries get a copy, and
// it needs no CUDA header or library to build. A status is the driver's CUresult.
#pragma once

#include <dlfcn.h>

#include <cstddef>
#include <cstdint>
#include <new>

#include "../../runtime/integer_limits.h"
#include "../enqueue.h"

#if defined(__aarch64__) && defined(__GLIBC__)
// The first versions, so that a library that was built on a newer system loads on a Jetson's.
__asm__(".symver dlopen,dlopen@GLIBC_2.17\n.symver dlsym,dlsym@GLIBC_2.17");
#endif

namespace hone_cuda {

constexpr int kInvalidValue = 1;
constexpr int kOutOfMemory = 2;
constexpr int kNoDevice = 100;
constexpr unsigned kOwnStream = 1;
constexpr unsigned kUntimedEvent = 2;
constexpr int kRelaxedCapture = 2;

// Takes the types of the function's parameters from its first call.
#define HONE_DRIVER(symbol, ...)                                                             \
  [](auto... given) {                                                                        \
    using Function = int (*)(decltype(given)...);                                            \
    static const auto function = reinterpret_cast<Function>(hone_cuda::address_of(#symbol)); \
    return function == nullptr ? hone_cuda::kNoDevice : function(given...);                  \
  }(__VA_ARGS__)

inline void* address_of(const char* symbol) {
  static void* const library = dlopen("libcuda.so.1", RTLD_NOW);
  return library == nullptr ? nullptr : dlsym(library, symbol);
}

struct Driver {
  template <class... Arguments>
  static int launch(Arguments... each) {
    return HONE_DRIVER(cuLaunchKernel, each...);
  }
  template <class... Arguments>
  static int encode_tiled(Arguments... each) {
    return HONE_DRIVER(cuTensorMapEncodeTiled, each...);
  }
  template <class... Arguments>
  static int encode_im2col(Arguments... each) {
    return HONE_DRIVER(cuTensorMapEncodeIm2col, each...);
  }
};

// The calling thread's context and its device, or else null and the first device.
inline int find_device(void** context, int* device) {
  int status = HONE_DRIVER(cuInit, 0U);
  if (status == 0) status = HONE_DRIVER(cuCtxGetCurrent, context);
  if (status != 0) return status;
  return *context != nullptr ? HONE_DRIVER(cuCtxGetDevice, device)
                             : HONE_DRIVER(cuDeviceGet, device, 0);
}

// A CUBIN also runs on the later minor versions of its architecture, if they have its shared
// memory.
inline int supported(int capability, int shared_bytes) {
  void* context = nullptr;
  int device = 0;
  if (find_device(&context, &device) != 0) return 0;
  const auto attribute = [device](int which) {
    int value = -1;
    HONE_DRIVER(cuDeviceGetAttribute, &value, which, device);
    return value;
  };
  constexpr int kMajor = 75;
  constexpr int kMinor = 76;
  constexpr int kSharedBytes = 97;
  return attribute(kMajor) == capability / 10 && attribute(kMinor) >= capability % 10 &&
         attribute(kSharedBytes) >= shared_bytes;
}

struct Loaded {
  static constexpr size_t kMostSteps = 12;

  void* context = nullptr;
  int device = 0;
  bool holds_primary = false;
  void* module = nullptr;
  const hone_launch::Step* steps = nullptr;
  void* functions[kMostSteps] = {};
};

// Makes the kernel's context current while it lives. After a failure its steps do nothing.
class Call {
 public:
  Call(const Loaded* loaded, void* stream) : loaded_(loaded), stream_(stream) {
    status_ = loaded == nullptr ? kInvalidValue : HONE_DRIVER(cuCtxPushCurrent_v2, loaded->context);
    pushed_ = status_ == 0;
  }
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call() {
    void* context = nullptr;
    if (pushed_) HONE_DRIVER(cuCtxPopCurrent_v2, &context);
  }

  void launch(int first, int end, const void* const* buffers) {
    for (int i = first; status_ == 0 && i < end; ++i)
      status_ = enqueue(Driver(), loaded_->functions[i], loaded_->steps[i], buffers, stream_);
  }

  void copy(const void* to, const void* from, size_t bytes) {
    if (status_ == 0 && to != from)
      status_ = HONE_DRIVER(cuMemcpyDtoDAsync_v2, to, from, bytes, stream_);
  }

  // Copies an array to the module's variable of this name.
  void fill_variable(const char* name, const void* from, size_t bytes) {
    void* variable = nullptr;
    size_t room = 0;
    if (status_ == 0)
      status_ = HONE_DRIVER(cuModuleGetGlobal_v2, &variable, &room, loaded_->module, name);
    copy(variable, from, bytes);
  }

  // This waits for the stream.
  void check(const hone_limits::Shape& shape, const hone_limits::Constants& constants) {
    if (status_ == 0) status_ = HONE_DRIVER(cuStreamSynchronize, stream_);
    if (status_ != 0) return;
    status_ = hone_limits::check(shape, constants, [](const void* from, void* to, size_t bytes) {
      return HONE_DRIVER(cuMemcpyDtoH_v2, to, from, bytes);
    });
  }

  int status() const { return status_; }

 private:
  const Loaded* loaded_;
  void* stream_;
  int status_;
  bool pushed_;
};

// The kernels move 16 bytes at a time. A tensor that is not aligned so goes through the workspace.
inline const void* aligned(const void* tensor, void* workspace, size_t offset) {
  return reinterpret_cast<uintptr_t>(tensor) % 16 == 0 ? tensor
                                                       : static_cast<char*>(workspace) + offset;
}

template <class Kernel>
int destroy(Kernel* kernel) {
  if (kernel == nullptr) return 0;
  int status = 0;
  if (kernel->module != nullptr) {
    const Call call(kernel, nullptr);
    status = call.status() != 0 ? call.status() : HONE_DRIVER(cuModuleUnload, kernel->module);
  }
  if (kernel->holds_primary) HONE_DRIVER(cuDevicePrimaryCtxRelease_v2, kernel->device);
  delete kernel;
  return status;
}

// Takes the current context, or else the first GPU's primary one.
inline int find_context(Loaded& loaded) {
  int status = find_device(&loaded.context, &loaded.device);
  if (status == 0 && loaded.context == nullptr) {
    status = HONE_DRIVER(cuDevicePrimaryCtxRetain, &loaded.context, loaded.device);
    loaded.holds_primary = status == 0;
  }
  return status;
}

// Only an entry that is not extern "C" needs `cubin_bytes`.
inline int load(Loaded& loaded, const void* cubin, size_t steps, size_t cubin_bytes = 0) {
  constexpr int kFunctionSharedBytes = 8;
  const Call call(&loaded, nullptr);
  int status = call.status();
  if (status == 0) status = HONE_DRIVER(cuModuleLoadData, &loaded.module, cubin);
  for (size_t i = 0; status == 0 && i < steps; ++i) {
    status =
        find_function(&loaded.functions[i], loaded.steps[i].entry, static_cast<const char*>(cubin),
                      cubin_bytes, [&](void** found, const char* symbol) {
                        return HONE_DRIVER(cuModuleGetFunction, found, loaded.module, symbol);
                      });
    if (status == 0)
      status = HONE_DRIVER(cuFuncSetAttribute, loaded.functions[i], kFunctionSharedBytes,
                           loaded.steps[i].shared_bytes);
  }
  return status;
}

template <class Kernel, size_t Bytes, size_t Count>
int create(Kernel** made, const unsigned char (&cubin)[Bytes],
           const hone_launch::Step (&steps)[Count]) {
  static_assert(Count <= Loaded::kMostSteps);
  *made = nullptr;
  auto* kernel = new (std::nothrow) Kernel;
  if (kernel == nullptr) return kOutOfMemory;
  kernel->steps = steps;
  int status = find_context(*kernel);
  if (status == 0) status = load(*kernel, cubin, Count, Bytes);
  if (status == 0) {
    *made = kernel;
  } else {
    destroy(kernel);
  }
  return status;
}

}  // namespace hone_cuda
