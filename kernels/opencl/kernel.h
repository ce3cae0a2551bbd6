// Tensors in an OpenCL device's memory, and compiled Programs loaded against them.
#pragma once

#include <optional>

#include "kernels/runtime/tensors.h"

namespace hone::opencl {

// A kernel with a launch longer than `watchdog_seconds` is refused. By default that holds only for
// a Mali, some of whose drivers end a job after a tenth of a second.
std::unique_ptr<Tensors> make_tensors(const Workload& workload, int device_number,
                                      std::optional<double> watchdog_seconds = std::nullopt);

// The time of some launches, from their events unless the host's clock, which was read round them,
// shows these to be wrong.
double trusted_seconds(double by_events, double by_host);

}  // namespace hone::opencl
