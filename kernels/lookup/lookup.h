// Answers "which kernel?" from the stored bests. The server, the command line and libhone share it,
// so a query gives the same answer from each.
#pragma once

#include <functional>

#include "kernels/space/family.h"
#include "schema/bests.h"
#include "schema/job.h"

namespace hone {

// The fastest finalist within the query's error bound, from the other cache mode if need be. Or
// else the config of this workload on the closest target, of the closest shape on this one, or the
// default.
Answer look_up(const Bests& bests, const Query& query, const Families& families = all_families());
// Does the same for many, on several threads.
std::vector<Answer> look_up_all(const Bests& bests, const std::vector<Query>& queries);

// The finalist as it may be served. Code that predates the rules for numbers is generated anew,
// from the nearest valid config, and has not been verified. Empty if its family no longer serves
// it.
std::optional<Finalist> servable(Finalist finalist, const Target& target,
                                 const Families& families = all_families());

// Only the first step of look_up(). It generates nothing, and so does not say whether it is stale.
using FinalistsOf = std::function<std::vector<Finalist>(const Problem&)>;
std::optional<Answer> exact_match(const FinalistsOf& finalists_of, const Query& query);
// Only the last step.
Answer default_answer(const Query& query, std::string note);

// Carries the answer for another source of a custom kernel over to `edited`, which has its
// definition.
Answer borrowed_after_edit(const Workload& edited, const Answer& before);
// Adds to an answer that is no exact match what its user must know of a custom kernel's
// verification.
Answer with_caveat(Answer answer);

// The first finalist of each of the workload's tuned problems.
std::vector<Answer> winners_of(const Bests& bests, const Workload& workload,
                               const Families& families = all_families());

// The exact match for each item of a job, within the job's family and error bound, or else the
// default. None has its Program.
std::vector<Answer> results_of(const Bests& bests, const JobRecord& job,
                               const Families& families = all_families());

// The stored targets, in the order that matching_targets() expects.
std::vector<Target> stored_targets(const Bests& bests);

// Rejects a bound that is not a positive number below 1.
void validate_max_error(std::optional<double> max_error);
// This form also rejects a bound that rounding to the workload's 16-bit output would break.
void validate_max_error(std::optional<double> max_error, const Workload& workload);

}  // namespace hone
