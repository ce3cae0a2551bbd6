// The parts of the map's Operator that have files of their own.
#pragma once

#include "schema/ops/fields.h"
#include "schema/ops/map.h"

namespace hone {

// These are in text.cc.
std::vector<std::string_view> map_keys();
Map parse_map(const Fields& fields);
std::string map_text(const Workload& workload);

// These are in definition.cc.
void evaluate_map(const Map& map, const TensorViews& inputs, const TakeOutputs& take);
// The first set is moderate. The second also has zeros, extremes, infinities and NaN.
Values map_test_values(const Map& map, const Tensor& input, int set, uint64_t seed);

}  // namespace hone
