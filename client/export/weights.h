// The part of an export that a model adds: each layer's folded weights, and where it sits in the
// graph.
#pragma once

#include "client/import/inputs.h"
#include "client/output/output.h"

namespace hone {

// Writes the constants to `folder` within `staged`, as the kernels take them. Returns the
// manifest's "models".
Json write_weights(const Inputs& inputs, const Path& staged, const std::string& folder);

}  // namespace hone
