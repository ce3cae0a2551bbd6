// Applies integer_limits.h to a workload.
#pragma once

#include <array>
#include <functional>
#include <optional>

#include "kernels/runtime/executable.h"
#include "kernels/runtime/integer_limits.h"

namespace hone {

// These are in the order of hone_limits::Constants.
inline constexpr std::array kLimitedRoles = {
    Role::weights,    Role::bias,         Role::x_scale,  Role::x_zero_point,
    Role::w_scale,    Role::w_zero_point, Role::y_scale,  Role::add_scale,
    Role::min_weight, Role::max_weight,   Role::min_bias, Role::max_bias};

// It is empty if any constants will do: for floats, and for int32 results that may wrap, as in
// ONNX.
std::optional<hone_limits::Shape> limited_shape(const Workload& workload);

// Copies so many bytes of a tensor to the host. It throws if it cannot.
using Download = std::function<void(const void* tensor, void* to, size_t bytes)>;

// Rejects constants with which a result could be wrong. They are on the host, unless there is a way
// to `download` them.
void require_exact_results(const Workload& workload, const Addresses& constants,
                           const Download& download = {});

// Rejects a run of quant=minmax that its kernel refused, which then left NaN at `max_output`.
void require_accepted_run(const void* max_output);

}  // namespace hone
