// Tries a device before its worker attaches, so that a broken one says why and fails no job.
#pragma once

#include <string>

#include "worker/evaluator.h"

namespace hone {

// Each of these gives the reason of a failure, or else nothing.

// Runs a kernel that came with Hone on the evaluator's CPU.
std::string try_prebuilt_kernel(Evaluator& evaluator);

// Compiles and runs the default kernel of a small workload.
std::string try_compiled_kernel(Evaluator& evaluator, const Target& target);

}  // namespace hone
