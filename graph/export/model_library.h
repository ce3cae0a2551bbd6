// Writes a model as a C library that does not depend on Hone. See docs/models.md.
#pragma once

#include "graph/run/loaded_plan.h"

namespace hone::graph {

// Writes NAME.h, NAME.weights, the sources and their CMakeLists.txt into an empty folder, and
// builds libNAME.so there. The plans are of one model, in the order in which `open` prefers them.
void write_model_library(const std::string& name, const std::vector<LoadedPlan>& plans,
                         const Path& folder, Architecture architecture, CompileCache& cache);

}  // namespace hone::graph
