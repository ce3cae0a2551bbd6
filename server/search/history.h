// What is known about one problem's candidates, from this job and from earlier ones.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "schema/trial.h"

namespace hone {

class History {
 public:
  struct Entry {
    Candidate candidate;
    double score = 0;  // Microseconds, with the host's drift taken out.
    double error = 0;
  };

  // Tells whether the candidate has been measured or is being measured.
  bool knows(const Candidate& candidate) const { return known_.contains(to_text(candidate)); }
  void mark(const Candidate& candidate) { known_.insert(to_text(candidate)); }

  // An outcome's `yardstick_us` must be 0, or the time of the same kernel as in all the others. A
  // failure takes the candidate out of the ranking.
  void add(const Candidate& candidate, const Outcome& outcome);

  // These are in the order that they came. A failure's score is infinite.
  const std::vector<Entry>& results() const { return results_; }
  // Lists those that passed, the fastest first.
  const std::vector<Entry>& ranking() const { return ranking_; }
  // The best score over the yardstick's, or 0 if either is not known.
  double lead() const {
    return ranking_.empty() || yardstick_us_ == 0 ? 0 : ranking_[0].score / yardstick_us_;
  }

 private:
  std::set<std::string> known_;
  std::vector<Entry> results_;
  std::vector<Entry> ranking_;
  double yardstick_us_ = 0;  // The first seen, which fixes the scale of the scores.
};

}  // namespace hone
