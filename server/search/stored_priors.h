// What the database can tell a search before its first trial.
#pragma once

#include "server/search/prior_trials.h"
#include "store/store.h"

namespace hone {

// The closest first: the problem's own records if they are stale, then those of the other cache
// mode, of other targets and of similar shapes. `quickly` stops at the first.
std::vector<PriorTrials> stored_priors(const Store& store, const Problem& problem,
                                       const Catalog& catalog, double max_error, bool quickly);

}  // namespace hone
