#include "kernels/lookup/similarity.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "schema/ops/operator.h"

namespace hone {

double distance(const Workload& a, const Workload& b) {
  const bool has_same_ranges = std::ranges::equal(
      a.least, b.least,
      [](const auto& one, const auto& other) { return one.first == other.first; });
  return &a.op() == &b.op() && a.dtype == b.dtype && has_same_ranges ? a.op().distance(a, b)
                                                                     : HUGE_VAL;
}

// An emulator's times say nothing of a real device.
double distance(const Target& a, const Target& b) {
  if (a.backend != b.backend || a.emulated != b.emulated) return HUGE_VAL;
  return unless(a.isa == b.isa, kDeepDifference) + unless(a.core == b.core, 2) +
         unless(a.model == b.model, 0.5) + doublings(a.threads, b.threads) +
         doublings(a.units, b.units) + kSlightDifference * doublings(a.l2_bytes, b.l2_bytes);
}

std::vector<Problem> by_distance(const Problem& problem, std::vector<Problem> others) {
  std::multimap<double, Problem> ranked;
  for (Problem& other : others) {
    const double sum = distance(problem.workload, other.workload) +
                       distance(problem.target, other.target) +
                       unless(problem.cache == other.cache, 2 * kSlightDifference);
    if (std::isfinite(sum)) ranked.emplace(sum, std::move(other));
  }
  others.clear();
  for (auto& entry : ranked) others.push_back(std::move(entry.second));
  return others;
}

std::string differences(const Target& other, const Target& own) {
  std::vector<std::string> found;
  const auto compare = [&](std::string_view what, const auto& theirs, const auto& ours) {
    if (theirs != ours) found.push_back(fmt::format("{} {}, not {}", what, theirs, ours));
  };
  compare("model", other.model, own.model);
  compare("core", other.core, own.core);
  compare("isa", other.isa, own.isa);
  compare("threads", other.threads, own.threads);
  return join(found, "; ");
}

}  // namespace hone
