#include "kernels/opencl/launch.h"

#include <array>

#include "kernels/opencl/build_options.h"

namespace hone::opencl {

constexpr size_t kAxes = 3;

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
  if (launch.grid.empty() || launch.grid.size() > kAxes ||
      launch.group.size() != launch.grid.size())
    fail("{} needs a grid of one to three axes", launch.entry);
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

void set_arguments(cl_kernel kernel, const Launch& launch, const std::vector<cl_mem>& buffers) {
  for (cl_uint index = 0; index < buffers.size(); ++index) {
    const Literal* literal = launch.literal_at(index);
    const cl_int status = literal == nullptr
                              ? api().clSetKernelArg(kernel, index, sizeof(cl_mem), &buffers[index])
                              : api().clSetKernelArg(kernel, index, literal->bytes,
                                                     literal->is_local ? nullptr : &literal->bits);
    if (status != CL_SUCCESS)
      check(status, fmt::format("passing argument {} to {}", index, launch.entry));
  }
}

// Too large a group can show only here, as CL_OUT_OF_RESOURCES.
void enqueue(cl_command_queue queue, cl_kernel kernel, const Launch& launch, Events& events) {
  std::array<size_t, kAxes> first{};
  std::array<size_t, kAxes> count{};
  std::array<size_t, kAxes> group{};
  cl_uint axes = 1;
  for (cl_uint axis = 0; axis < launch.grid.size(); ++axis) {
    group[axis] = launch.group[axis];
    count[axis] = launch.grid[axis] * group[axis];
    if (count[axis] > 1) axes = axis + 1;
  }
  const size_t all = count[0];
  const size_t slice = launch.slice > 0 ? launch.slice * group[0] : all;
  for (; first[0] < all; first[0] += slice) {
    count[0] = std::min(slice, all - first[0]);
    cl_event event = nullptr;
    check(api().clEnqueueNDRangeKernel(queue, kernel, axes, first.data(), count.data(),
                                       group.data(), 0, nullptr, &event),
          "launching the kernel");
    events.emplace_back(event, api().clReleaseEvent);
    // Or the driver may join the slices into one job again.
    if (launch.slice > 0) check(api().clFlush(queue), "launching the kernel");
  }
}

}  // namespace hone::opencl
