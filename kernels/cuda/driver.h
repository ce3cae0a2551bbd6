// The part of CUDA's driver API that Hone uses, declared here so that building needs no toolkit.
//
// cuda.h renames functions as their signatures change, and the bare name keeps its oldest meaning.
// So each is pinned to its exported symbol, and a test holds it to the PFN type of the version
// given.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <type_traits>

#include "kernels/cuda/enqueue.h"

namespace hone::cuda {

// An address on the device. It is no pointer, so host code cannot read through it.
enum class DevicePointer : uint64_t { null = 0 };

constexpr DevicePointer operator+(DevicePointer pointer, int64_t bytes) {
  return DevicePointer{static_cast<uint64_t>(pointer) + bytes};
}

struct Context;
struct Event;
struct Function;
struct Graph;
struct GraphExec;
struct Module;
struct Stream;

// X(member, name, suffix of the symbol, version, parameters...). All return a CUresult.
#define HONE_CUDA_FUNCTIONS(X)                                                                   \
  X(driver_version, cuDriverGetVersion, , 2020, int*)                                            \
  X(error_name, cuGetErrorName, , 6000, int, const char**)                                       \
  X(init, cuInit, , 2000, unsigned)                                                              \
  X(device_count, cuDeviceGetCount, , 2000, int*)                                                \
  X(device, cuDeviceGet, , 2000, int*, int)                                                      \
  X(device_name, cuDeviceGetName, , 2000, char*, int, int)                                       \
  X(device_bus_address, cuDeviceGetPCIBusId, , 4010, char*, int, int)                            \
  X(device_attribute, cuDeviceGetAttribute, , 2000, int*, int, int)                              \
  X(retain_context, cuDevicePrimaryCtxRetain, , 7000, Context**, int)                            \
  X(release_context, cuDevicePrimaryCtxRelease, _v2, 11000, int)                                 \
  X(set_context, cuCtxSetCurrent, , 4000, Context*)                                              \
  X(push_context, cuCtxPushCurrent, _v2, 4000, Context*)                                         \
  X(pop_context, cuCtxPopCurrent, _v2, 4000, Context**)                                          \
  X(allocate, cuMemAlloc, _v2, 3020, DevicePointer*, size_t)                                     \
  X(free, cuMemFree, _v2, 3020, DevicePointer)                                                   \
  X(upload, cuMemcpyHtoD, _v2, 3020, DevicePointer, const void*, size_t)                         \
  X(download, cuMemcpyDtoH, _v2, 3020, void*, DevicePointer, size_t)                             \
  X(copy, cuMemcpyDtoDAsync, _v2, 3020, DevicePointer, DevicePointer, size_t, Stream*)           \
  X(copy_any, cuMemcpyAsync, , 4000, DevicePointer, DevicePointer, size_t, Stream*)              \
  X(fill_words, cuMemsetD32Async, , 3020, DevicePointer, unsigned, size_t, Stream*)              \
  X(load_module, cuModuleLoadData, , 2000, Module**, const void*)                                \
  X(unload_module, cuModuleUnload, , 2000, Module*)                                              \
  X(function, cuModuleGetFunction, , 2000, Function**, Module*, const char*)                     \
  X(variable, cuModuleGetGlobal, _v2, 3020, DevicePointer*, size_t*, Module*, const char*)       \
  X(function_attribute, cuFuncGetAttribute, , 2020, int*, int, Function*)                        \
  X(set_function_attribute, cuFuncSetAttribute, , 9000, Function*, int, int)                     \
  X(launch, cuLaunchKernel, , 4000, Function*, unsigned, unsigned, unsigned, unsigned, unsigned, \
    unsigned, unsigned, Stream*, void**, void**)                                                 \
  X(create_stream, cuStreamCreate, , 2000, Stream**, unsigned)                                   \
  X(destroy_stream, cuStreamDestroy, _v2, 4000, Stream*)                                         \
  X(synchronise, cuStreamSynchronize, , 2000, Stream*)                                           \
  X(create_event, cuEventCreate, , 2000, Event**, unsigned)                                      \
  X(destroy_event, cuEventDestroy, _v2, 4000, Event*)                                            \
  X(record_event, cuEventRecord, , 2000, Event*, Stream*)                                        \
  X(record_event_as, cuEventRecordWithFlags, , 11010, Event*, Stream*, unsigned)                 \
  X(await_event, cuStreamWaitEvent, , 3020, Stream*, Event*, unsigned)                           \
  X(elapsed_ms, cuEventElapsedTime, , 2000, float*, Event*, Event*)                              \
  X(begin_capture, cuStreamBeginCapture, _v2, 10010, Stream*, int)                               \
  X(end_capture, cuStreamEndCapture, , 10000, Stream*, Graph**)                                  \
  X(destroy_graph, cuGraphDestroy, , 10000, Graph*)                                              \
  X(instantiate, cuGraphInstantiateWithFlags, , 11040, GraphExec**, Graph*, uint64_t)            \
  X(destroy_graph_exec, cuGraphExecDestroy, , 10000, GraphExec*)                                 \
  X(launch_graph, cuGraphLaunch, , 10000, GraphExec*, Stream*)

// A driver has these from CUDA 12 on, and an older one is given no kernel that needs them.
#define HONE_CUDA_12_FUNCTIONS(X)                                                                  \
  X(encode_tiled, cuTensorMapEncodeTiled, , 12000, hone_cuda::EncodedMap*, int, unsigned, void*,   \
    const uint64_t*, const uint64_t*, const unsigned*, const unsigned*, int, int, int, int)        \
  X(encode_im2col, cuTensorMapEncodeIm2col, , 12000, hone_cuda::EncodedMap*, int, unsigned, void*, \
    const uint64_t*, const uint64_t*, const int*, const int*, unsigned, unsigned, const unsigned*, \
    int, int, int, int)

// X(ours, cuda.h's, value)
#define HONE_CUDA_CONSTANTS(X)                                                \
  X(kOutOfMemory, CUDA_ERROR_OUT_OF_MEMORY, 2)                                \
  X(kInvalidValue, CUDA_ERROR_INVALID_VALUE, 1)                               \
  X(kInvalidImage, CUDA_ERROR_INVALID_IMAGE, 200)                             \
  X(kNoBinaryForGpu, CUDA_ERROR_NO_BINARY_FOR_GPU, 209)                       \
  X(kNotFound, CUDA_ERROR_NOT_FOUND, 500)                                     \
  X(kOutOfResources, CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES, 701)                 \
  X(kMultiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16)           \
  X(kL2Bytes, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, 38)                          \
  X(kMajor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75)                 \
  X(kMinor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76)                 \
  X(kSharedBytes, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 97)  \
  X(kFunctionThreads, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 0)             \
  X(kFunctionRegisters, CU_FUNC_ATTRIBUTE_NUM_REGS, 4)                        \
  X(kFunctionSharedBytes, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 8) \
  X(kNonBlocking, CU_STREAM_NON_BLOCKING, 1)                                  \
  X(kUntimed, CU_EVENT_DISABLE_TIMING, 2)                                     \
  X(kInGraph, CU_EVENT_RECORD_EXTERNAL, 1)                                    \
  X(kCaptureRelaxed, CU_STREAM_CAPTURE_MODE_RELAXED, 2)

// NOLINTNEXTLINE(bugprone-macro-parentheses): `ours` is the name being declared.
#define HONE_DEFINE_CONSTANT(ours, theirs, value) constexpr int ours = (value);
HONE_CUDA_CONSTANTS(HONE_DEFINE_CONSTANT)

struct Driver {
#define HONE_DECLARE(member, name, suffix, version, ...) \
  std::add_pointer_t<int(__VA_ARGS__)> member = nullptr;
  HONE_CUDA_FUNCTIONS(HONE_DECLARE)
  HONE_CUDA_12_FUNCTIONS(HONE_DECLARE)
#undef HONE_DECLARE
};

// As 11040 for 11.4. It does not start the driver. Throws `unavailable`, with the reason.
int driver_version();

// Loaded and started on first use. Throws `unavailable`, with the reason.
const Driver& driver();

// Throws unless `result` is success: DeviceFault, unless it is known to leave the context usable.
void check(int result, const char* doing);

template <class Handle>
using Owned = std::unique_ptr<Handle, int (*)(Handle*)>;

}  // namespace hone::cuda
