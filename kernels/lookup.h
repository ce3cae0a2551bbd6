// Answers "which kernel?" from the store. The server and the command line share it, so a query
// gives the same answer with or without a server.
#pragma once

#include "kernels/family.h"
#include "schema/answer.h"
#include "schema/store/store.h"

namespace hone {

// The fastest finalist within the query's error bound, from the other cache mode if need be. Or
// else the config of this workload on the closest target, of the closest shape on this one, or the
// default.
Answer look_up(const Store& store, const Query& query, const Families& families = all_families());

// The exact match for each item of a job, within the job's family and error bound, or else the
// default.
std::vector<Answer> results_of(const Store& store, const JobRecord& job,
                               const Families& families = all_families());

// The targets that the store has jobs for, in the order that matching_targets() expects.
std::vector<Target> stored_targets(const Store& store);

// Rejects a bound that is not a positive number below 1.
void validate_max_error(std::optional<double> max_error);
// Also rejects a bound that rounding to the workload's 16-bit output would break.
void validate_max_error(std::optional<double> max_error, const Workload& workload);

}  // namespace hone
