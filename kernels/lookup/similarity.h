// How close two problems are, for borrowing what was tuned for one of them. A distance counts
// doublings, roughly, and is infinite where a config would mean nothing to the other.
#pragma once

#include <string>
#include <vector>

#include "schema/trial.h"

namespace hone {

double distance(const Workload& a, const Workload& b);
double distance(const Target& a, const Target& b);

// Lists those of `others` at a finite distance from `problem`, the closest first.
std::vector<Problem> by_distance(const Problem& problem, std::vector<Problem> others);

// Gives a text such as "threads 4, not 2; isa avx2, not avx512".
std::string differences(const Target& other, const Target& own);

}  // namespace hone
