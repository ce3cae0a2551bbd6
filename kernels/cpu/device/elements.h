// The types of the tensors of a sum of products.
#pragma once

#include "kernels/cpu/device/units.h"

namespace {

constexpr auto kInputType = static_cast<Element>(INPUT_TYPE);
constexpr auto kWeightType = static_cast<Element>(WEIGHT_TYPE);
constexpr auto kResultType = static_cast<Element>(RESULT_TYPE);
using Input = Unit<kInputType>;
using Given = Unit<kWeightType>;  // A weight as the caller has it.
using Result = Unit<kResultType>;

constexpr bool kFloatSums = kInputType <= kBf16;
constexpr Index kPerUnit = kInputType == kB1 ? 8 : 1;

constexpr Index units_of(Index elements) { return ceil_div(elements, kPerUnit); }

}  // namespace
