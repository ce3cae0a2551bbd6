// What the host must know of the rules that every built-in kernel keeps. docs/numbers.md states
// them, and rule_checks.h holds a kernel to them.
#pragma once

#include "schema/program.h"

namespace hone {

// A constant of every built-in Program: 1, or 0 if its family serves only when it is named.
constexpr const char* kKeepsRules = "KEEPS_RULES";

// Tells whether it was stored by a release that had no such rules. Its code must not run for a
// user.
bool predates_rules(const Program& program);
// Tells whether it is excused from the rules for floats.
bool lifts_rules(const Program& program);

// Tells whether a weight that is not finite makes its whole output channel NaN.
bool spoils_channels(const Workload& workload);

// The most products that one float32 accumulator may take. Where they are all alike, its rounding
// errors do not cancel, and more would break the default bound.
int64_t longest_chain(const Workload& workload);

}  // namespace hone
