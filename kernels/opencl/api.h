// The OpenCL 1.2 functions that Hone calls, from a library that is loaded at run time.
#pragma once

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <memory>
#include <string>

namespace hone::opencl {

// clang-format off
#define HONE_OPENCL_FUNCTIONS(X)                                                                  \
  X(clGetPlatformIDs) X(clGetDeviceIDs) X(clGetDeviceInfo) X(clCreateContext) X(clReleaseContext) \
  X(clCreateCommandQueue) X(clReleaseCommandQueue) X(clFlush) X(clFinish)                         \
  X(clCreateBuffer) X(clCreateSubBuffer) X(clReleaseMemObject) X(clEnqueueFillBuffer)             \
  X(clEnqueueReadBuffer) X(clEnqueueWriteBuffer) X(clCreateProgramWithSource)                     \
  X(clCreateProgramWithBinary) X(clBuildProgram) X(clGetProgramInfo) X(clGetProgramBuildInfo)     \
  X(clReleaseProgram) X(clCreateKernel) X(clReleaseKernel) X(clGetKernelWorkGroupInfo)            \
  X(clSetKernelArg) X(clEnqueueNDRangeKernel) X(clGetEventInfo) X(clGetEventProfilingInfo)        \
  X(clReleaseEvent) X(clGetCommandQueueInfo) X(clGetMemObjectInfo) X(clCreateImage)             \
  X(clRetainMemObject)
// clang-format on

struct Api {
// NOLINTNEXTLINE(bugprone-macro-parentheses): a declared name takes none.
#define HONE_DECLARE(name) decltype(&::name) name = nullptr;
  HONE_OPENCL_FUNCTIONS(HONE_DECLARE)
#undef HONE_DECLARE
};

// Loads the library that libraries.h chooses. Throws `unavailable`, with each one's reason.
const Api& api();

// "CL_OUT_OF_RESOURCES", or the number of a rare one.
std::string status_name(cl_int status);

// Throws unless `status` is CL_SUCCESS.
void check(cl_int status, const std::string& doing);

// Zero if the device does not say.
template <class Value>
Value info(cl_device_id device, cl_device_info what) {
  Value value{};
  api().clGetDeviceInfo(device, what, sizeof value, &value, nullptr);
  return value;
}

template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, cl_int (*)(Handle)>;

// Calls a function whose last parameter takes its status.
template <class Handle, class Create, class... Arguments>
Owned<Handle> make(const std::string& doing, cl_int (*release)(Handle), Create create,
                   Arguments... arguments) {
  cl_int status = CL_SUCCESS;
  Owned<Handle> made(create(arguments..., &status), release);
  check(status, doing);
  return made;
}

}  // namespace hone::opencl
