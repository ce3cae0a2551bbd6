// A Search says what to measure next. It is asked for whole batches before any result is in, and
// results arrive in any order, so it learns of them only through the History.
#pragma once

#include <memory>
#include <optional>

#include "kernels/space/catalog.h"
#include "schema/job.h"
#include "server/search/prior_trials.h"

namespace hone {

class Search {
 public:
  virtual ~Search() = default;

  // A valid candidate that `history` does not know; the caller marks it there. Empty when the
  // catalog has none left.
  virtual std::optional<Candidate> propose(const History& history) = 0;
  // Does the same when workers are waiting for the server, so that a good one now beats the best
  // later.
  virtual std::optional<Candidate> propose_quickly(const History& history) {
    return propose(history);
  }
};

// The catalog must outlive the search. The same seed and results give the same proposals. The
// priors, the closest first, are for a strategy that can use them.
std::unique_ptr<Search> make_search(Strategy strategy, const Catalog& catalog, uint64_t seed,
                                    double max_error, const std::vector<PriorTrials>& priors = {});

}  // namespace hone
