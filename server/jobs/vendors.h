// The calls of a vendor's library that one tuning times beside its kernels. Each is timed once, and
// is never a best.
#pragma once

#include "server/jobs/finals.h"

namespace hone {

class Vendors {
 public:
  Vendors() = default;
  Vendors(const Problem& problem, double max_error);

  // Gives those that no worker has.
  std::vector<Entrant> lend();
  // The rest of these are only for a candidate that is awaited.
  bool awaits(const Candidate& candidate) const;
  std::optional<Entrant> lend_again(const Candidate& candidate, const std::string& program_id);
  void give_back(const Candidate& candidate) { call_for(candidate).is_lent = false; }
  void record(const Trial& trial) { call_for(trial.candidate).outcome = trial.outcome; }

  bool awaits_any() const;
  // A call was interleaved with the default, and so is brought to the level of the finals by that.
  void add_times(Finalist& finalist) const;
  // Says why a call has no time, or nothing.
  std::string note() const;

 private:
  struct Call {
    Entrant entrant;
    bool is_lent = false;
    std::optional<Outcome> outcome;
  };

  Call& call_for(const Candidate& candidate);

  std::vector<Call> calls_;  // They are those of Backend::vendor_programs.
};

}  // namespace hone
