// The default strategy. It measures each family's default, what won for the priors and the
// other guesses. From then on each family has a model of its own, and the trial goes to the config
// that is expected to gain most over the best of all. So a family that is far behind gets few, and
// one that looks so beforehand gets its first late.
#pragma once

#include "server/search/family_model.h"
#include "server/search/search.h"
#include "server/search/sweep.h"

namespace hone {

class Guided : public Search {
 public:
  Guided(const Catalog& catalog, uint64_t seed, double max_error,
         const std::vector<PriorTrials>& priors);
  std::optional<Candidate> propose(const History& history) override { return next(history, false); }
  // Several in a row come from one scoring of the pools.
  std::optional<Candidate> propose_quickly(const History& history) override {
    return next(history, true);
  }

 private:
  std::optional<Candidate> next(const History& history, bool quickly);
  std::optional<Candidate> choose(const History& history, bool quickly);

  std::vector<Candidate> openings_;
  std::vector<Candidate> long_shots_;
  std::map<std::string, FamilyModel> models_;
  Sweep at_random_;
  size_t least_trials_;  // Before the models take over.
  size_t observed_ = 0;  // So many of the history's results have been taken in.
  size_t proposed_ = 0;
  // These are the counts above at the last scoring.
  std::optional<size_t> proposed_at_scoring_;
  size_t observed_at_scoring_ = 0;
};

}  // namespace hone
