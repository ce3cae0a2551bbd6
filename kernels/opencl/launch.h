// Loading a compiled Program into a context, and starting its kernels.
#pragma once

#include <vector>

#include "kernels/opencl/api.h"
#include "schema/program.h"

namespace hone::opencl {

using Events = std::vector<Owned<cl_event>>;

// For clBuildProgram.
const char* build_options(cl_device_id device);

Owned<cl_program> load_binary(cl_context context, cl_device_id device, const std::string& binary);

// Throws if the launch is over a limit of the device.
Owned<cl_kernel> find_kernel(cl_program program, cl_device_id device, const Launch& launch);

// `buffers` has one for each argument, though a literal takes the place of its own.
void set_arguments(cl_kernel kernel, const Launch& launch, const std::vector<cl_mem>& buffers);

// Adds an event for each slice.
void enqueue(cl_command_queue queue, cl_kernel kernel, const Launch& launch, Events& events);

}  // namespace hone::opencl
