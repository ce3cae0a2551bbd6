// Trials for other programs. These are public interfaces; see docs/cli.md.
#pragma once

#include "client/output.h"

namespace hone {

Json to_json(const Trial& trial);

// The search's trials, in the Open Autotuning Results format.
Json to_t4(const std::vector<Trial>& trials);

// The keys of to_json(), with a column for each knob. No cell starts a formula.
std::string to_csv(const std::vector<Trial>& trials);

}  // namespace hone
