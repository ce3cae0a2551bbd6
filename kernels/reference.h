// What every kernel is held to: the operator's definition, computed in float64.
#pragma once

#include <map>
#include <vector>

#include "schema/tensor.h"

namespace hone {

// The values of a workload's tensors, in the layouts that tensors_of() gives.
using TensorData = std::map<Role, std::vector<float>>;

// The output, epilogue included. `inputs` has every other tensor of the workload.
std::vector<double> reference_output(const Workload& workload, const TensorData& inputs);

}  // namespace hone
