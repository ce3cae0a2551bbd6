// Races configs inside the whole model. A layer that is timed alone knows neither what its
// neighbours leave in the caches nor which thread wrote its input, and that decides close choices.
//
// One run of the model times a challenger for many workloads at once. The challengers are first the
// leaders of the coordinator's trials and the families' guesses, and then neighbours of the best so
// far.
#pragma once

#include "client/model/session.h"
#include "client/model/stopwatch.h"

namespace hone {

// The key is a workload's text, and the most promising come first.
using Challengers = std::map<std::string, std::vector<Candidate>>;

// Every kernel that wins has passed its check. `deadline` is by steady_seconds().
graph::LoadedPlan race(ModelSession& session, Stopwatch& stopwatch, graph::LoadedPlan plan,
                       const Challengers& challengers, double deadline);

// Adds up the steps' times by their workloads' texts.
std::map<std::string, double> times_by_workload(const graph::Plan& plan, const PlanTimes& times);

}  // namespace hone
