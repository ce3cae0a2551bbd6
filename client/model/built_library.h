// Runs a library that `hone compile` has just built, as its user will.
#pragma once

#include "client/model/arrays.h"

namespace hone {

// Throws unless it opens and runs.
Arrays outputs_of_library(const std::string& name, const Path& folder, const graph::Lowered& model,
                          const Arrays& inputs, const Shape& sizes);

}  // namespace hone
