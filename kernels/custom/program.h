// One config of a custom kernel as a Program: its source behind its knobs' macros, and its launch.
#pragma once

#include "schema/custom/definition.h"
#include "schema/program.h"

namespace hone::custom {

// The result has no trusted Program. A config whose launch sizes are no sizes gets code that says
// so to the compiler, since that fails only its own trial.
Program program_for(const Workload& workload, const Target& target, const Config& config);

}  // namespace hone::custom
