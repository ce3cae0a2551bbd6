#include "kernels/opencl/launch.h"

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
  if (launch.grid.size() != 1 || launch.group.size() != 1)
    fail("{} needs a grid of one axis", launch.entry);
  auto kernel = make("finding " + launch.entry, api().clReleaseKernel, api().clCreateKernel,
                     program, launch.entry.c_str());
  size_t most = 0;
  check(api().clGetKernelWorkGroupInfo(kernel.get(), device, CL_KERNEL_WORK_GROUP_SIZE, sizeof most,
                                       &most, nullptr),
        "reading the kernel's limits");
  if (static_cast<size_t>(launch.group[0]) > most) {
    fail("{} has {} threads in a group, but the device allows this kernel {}", launch.entry,
         launch.group[0], most);
  }
  return kernel;
}

void set_arguments(cl_kernel kernel, const std::vector<cl_mem>& buffers) {
  for (cl_uint index = 0; index < buffers.size(); ++index)
    check(api().clSetKernelArg(kernel, index, sizeof(cl_mem), &buffers[index]), "passing a buffer");
}

// Too large a group can show only here, as CL_OUT_OF_RESOURCES.
void enqueue(cl_command_queue queue, cl_kernel kernel, const Launch& launch, Events& events) {
  const size_t group = launch.group[0];
  const size_t all = launch.grid[0] * group;
  const size_t slice = launch.slice > 0 ? launch.slice * group : all;
  for (size_t first = 0; first < all; first += slice) {
    const size_t count = std::min(slice, all - first);
    cl_event event = nullptr;
    check(
        api().clEnqueueNDRangeKernel(queue, kernel, 1, &first, &count, &group, 0, nullptr, &event),
        "launching the kernel");
    events.emplace_back(event, api().clReleaseEvent);
    // Or the driver may join the slices into one job again.
    if (launch.slice > 0) check(api().clFlush(queue), "launching the kernel");
  }
}

}  // namespace hone::opencl
