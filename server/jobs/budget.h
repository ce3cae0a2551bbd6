// One item's share of a job's time, and how much of it to keep back for the finals.
#pragma once

#include <algorithm>
#include <cmath>
#include <deque>

#include "base/numbers.h"

namespace hone {

// Times are in seconds on the coordinator's clock.
class Budget {
 public:
  // `seconds` may be infinite. The job has `spare_seconds` more, for its other items.
  Budget(double now, double seconds, double spare_seconds = 0) : start_(now) {
    resize(seconds, spare_seconds);
  }

  // The seconds count from the start.
  void resize(double seconds, double spare_seconds) {
    seconds_ = seconds;
    spare_ = std::min(spare_seconds / 2, kMostOverrun);
    timing_ = std::isinf(seconds) ? 1 : std::clamp(seconds / 8, 0.1, 2.0);
  }

  // So many of the seconds that have passed do not count.
  void refund(double seconds) { start_ += seconds; }

  // It runs from 0 to 1.
  double used(double now) const { return now >= start_ + seconds_ ? 1 : (now - start_) / seconds_; }

  // This is how long a candidate took to verify and time, once built. An entrant of the finals
  // takes as long, and packing large weights can make that far more than the kernel's own time
  // suggests. It takes longer still if the search has `checked_quickly`.
  void note_trial(double seconds, bool checked_quickly) {
    trials_.push_back(seconds * (checked_quickly ? kFullCheck : 1));
    if (trials_.size() > kRemembered) trials_.pop_front();
  }

  // Negative once the search should end. The finals claim more than half only for their least.
  double search_seconds_left(double now) const {
    const double finals = timing_ + kStartSeconds + kUsualEntrants * trial_seconds();
    const double least = std::min(kLeastEntrants * trial_seconds(), 0.8 * seconds_);
    return start_ + seconds_ - std::min(finals, std::max(least, seconds_ / 2)) - now;
  }

  // Tells whether the search may go on waiting for a step that is too dear to cut off.
  bool can_wait(double now) const { return search_seconds_left(now) + spare_ > 0; }

  // For finals that must be over in `available` seconds, these say how long to time them, and how
  // many challengers there is room for beside the default and an incumbent.
  double timing_seconds(double available) const { return std::clamp(available / 4, 0.1, timing_); }
  size_t challengers(double available) const {
    const double room = (available - timing_seconds(available) - kStartSeconds) / trial_seconds();
    return static_cast<size_t>(std::clamp(room - 2, 1.0, 100.0));
  }

 private:
  static constexpr size_t kRemembered = 15;
  static constexpr double kMostOverrun = 15;
  static constexpr double kUsualEntrants = 7;
  // This is how many quickly checked trials an entrant takes.
  static constexpr double kFullCheck = 2.5;
  static constexpr double kLeastEntrants =
      2.5;  // The default, a challenger, and making hard inputs.
  // It takes so long to recall the last lease of the search.
  static constexpr double kStartSeconds = 0.2;

  double trial_seconds() const {
    return trials_.empty() ? 0.05 : std::max(0.001, median({trials_.begin(), trials_.end()}));
  }

  double start_;
  double seconds_ = 0;
  double spare_ = 0;
  double timing_ = 0;
  std::deque<double> trials_;
};

}  // namespace hone
