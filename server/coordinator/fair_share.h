// Which job a free worker serves next. On each kind of device, jobs get the workers' time in
// proportion to two to the power of their priorities. A job earns no credit while it has no work to
// give, so a new one starts level with those that are running (start-time fair queueing).
#pragma once

#include <algorithm>
#include <cmath>
#include <map>
#include <string>

namespace hone {

class FairShare {
 public:
  // The lowest goes first.
  double tag(int64_t job) const {
    const auto found = tags_.find(job);
    return found == tags_.end() ? level_ : std::max(found->second, level_);
  }

  // The job is given a lease, since none with a lower tag had one to give.
  void choose(int64_t job) { tags_[job] = level_ = tag(job); }

  // Negative seconds give back what was charged in advance.
  void charge(int64_t job, int priority, double seconds) {
    tags_.try_emplace(job, level_).first->second += std::ldexp(seconds, -priority);
  }

  void forget(int64_t job) { tags_.erase(job); }

 private:
  std::map<int64_t, double> tags_;
  double level_ = 0;
};

}  // namespace hone
