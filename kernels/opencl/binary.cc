#include "kernels/opencl/binary.h"

#include <array>

#include "kernels/opencl/build_options.h"

namespace hone::opencl {

const char* build_options(cl_device_id device) {
  return hone_build_options(info<std::array<char, 16384>>(device, CL_DEVICE_EXTENSIONS).data());
}

Owned<cl_program> load_binary(cl_context context, cl_device_id device, const std::string& binary) {
  const auto* bytes = reinterpret_cast<const unsigned char*>(binary.data());
  const size_t size = binary.size();
  auto program = make("loading the kernel", api().clReleaseProgram, api().clCreateProgramWithBinary,
                      context, 1, &device, &size, &bytes, nullptr);
  check(api().clBuildProgram(program.get(), 1, &device, build_options(device), nullptr, nullptr),
        "loading the kernel");
  return program;
}

// The largest group depends on the registers that the driver's compiler has given the kernel.
Owned<cl_kernel> find_kernel(cl_program program, cl_device_id device, const Launch& launch) {
  auto kernel = make("finding " + launch.entry, api().clReleaseKernel, api().clCreateKernel,
                     program, launch.entry.c_str());
  size_t most = 0;
  check(api().clGetKernelWorkGroupInfo(kernel.get(), device, CL_KERNEL_WORK_GROUP_SIZE, sizeof most,
                                       &most, nullptr),
        "reading the kernel's limits");
  if (static_cast<size_t>(launch.group_threads()) > most) {
    fail("{} has {} threads in a group, but the device allows this kernel {}", launch.entry,
         launch.group_threads(), most);
  }
  return kernel;
}

}  // namespace hone::opencl
