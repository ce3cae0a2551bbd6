// Loading a compiled Program into a context.
#pragma once

#include <vector>

#include "kernels/opencl/api.h"
#include "schema/program.h"

namespace hone::opencl {

// Gives the options for clBuildProgram.
const char* build_options(cl_device_id device);

Owned<cl_program> load_binary(cl_context context, cl_device_id device, const std::string& binary);

// Throws if the launch is over a limit of the device.
Owned<cl_kernel> find_kernel(cl_program program, cl_device_id device, const Launch& launch);

}  // namespace hone::opencl
