// A command's inputs, with users' own kernels found by their names and taken at each --size.
#pragma once

#include "client/commands/options.h"
#include "client/import/inputs.h"

namespace hone {

// It asks the database or the server only if an input is a name.
Inputs resolved_inputs(const Options& options);
// Rejects inputs that stand for several workloads.
Workload one_input(const Options& options);

}  // namespace hone
