// What the database can tell a search before its first trial.
#pragma once

#include "schema/store/store.h"
#include "server/search/precedent.h"

namespace hone {

// The closest first: the problem's own records if they are stale, then those of the other cache
// mode, of other targets and of similar shapes.
std::vector<Precedent> stored_precedents(const Store& store, const Problem& problem,
                                         const Catalog& catalog, double max_error);

}  // namespace hone
