#include "server/search/history.h"

#include <algorithm>
#include <cmath>

namespace hone {

void History::add(const Candidate& candidate, const Outcome& outcome) {
  mark(candidate);
  if (!outcome.ok()) {
    results_.push_back({candidate, HUGE_VAL});
    std::erase_if(ranking_, [&](const Entry& entry) { return entry.candidate == candidate; });
    return;
  }
  if (yardstick_us_ == 0) yardstick_us_ = outcome.yardstick_us;
  const double drift = outcome.yardstick_us > 0 ? outcome.yardstick_us / yardstick_us_ : 1;
  const double score = outcome.time_us / drift;
  const auto place = std::partition_point(ranking_.begin(), ranking_.end(),
                                          [&](const Entry& entry) { return entry.score <= score; });
  results_.push_back(*ranking_.insert(place, {candidate, score, outcome.error.value_or(0)}));
}

}  // namespace hone
