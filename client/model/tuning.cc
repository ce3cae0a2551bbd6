#include "client/model/tuning.h"

#include <algorithm>
#include <cmath>

#include "base/clock.h"
#include "base/signals.h"
#include "client/model/race.h"
#include "client/model/step_times.h"
#include "client/output/output.h"
#include "client/service/watching.h"
#include "kernels/space/catalog.h"
#include "schema/workload_text.h"

namespace hone {
namespace {

constexpr double kComparingSeconds = 0.6;
// These are shares of the time that is left when a stage begins.
constexpr double kShareOfLayouts = 0.15;
constexpr double kShareOfJob = 0.3;
// Another plan is built only if the families' estimates put it within this factor.
constexpr double kHopelessEstimate = 1.1;
constexpr double kClearGain = 0.99;
// The coordinator needs about this long to tell anything about a workload.
constexpr double kSecondsForAWorkload = 4;
constexpr double kLeastShareForAJob = 0.01;
constexpr size_t kLeadingTrials = 3;
// A record keeps the times of so many of the slowest steps.
constexpr size_t kMostRecordedSteps = 1000;

// Gives the workloads that only the first plan has.
std::vector<CountedWorkload> only_in(const graph::Plan& plan, const graph::Plan& other) {
  std::vector<CountedWorkload> own = plan.workloads();
  const std::vector<CountedWorkload> theirs = other.workloads();
  std::erase_if(own, [&](const CountedWorkload& entry) {
    return std::ranges::any_of(theirs, [&](const CountedWorkload& each) {
      return each.count == entry.count && each.workload == entry.workload;
    });
  });
  return own;
}

double estimated_cycles(const std::vector<CountedWorkload>& workloads,
                        const ModelSession& session) {
  double sum = 0;
  for (const auto& [workload, count] : workloads) {
    double least = HUGE_VAL;
    for (const Family* family : Catalog::require_served(
             workload, session.target(), session.options().settings.family, all_families())) {
      for (const Guess& guess : family->guesses(workload, session.target()))
        least = std::min(least, guess.cycles);
    }
    sum += least * static_cast<double>(count);
  }
  return sum;
}

// Every plan has default kernels here, so that none wins by having been tuned before. Only the
// steps that differ are compared, since the others would only add their noise.
graph::LoadedPlan fastest_layouts(ModelSession& session, Stopwatch& stopwatch, double deadline) {
  graph::LoadedPlan best =
      session.load(session.plan({}), session.default_answers(*session.plan({})));
  const double start = steady_seconds();
  for (const auto& [knob, values] : graph::plan_knobs()) {
    if (steady_seconds() > start + kShareOfLayouts * (deadline - start)) break;
    Config choices = best.plan().choices;
    choices[knob] = values[1];
    const std::shared_ptr<const graph::Plan> plan = session.plan(choices);
    const std::vector<CountedWorkload> added = only_in(*plan, best.plan());
    const std::vector<CountedWorkload> dropped = only_in(best.plan(), *plan);
    if (dropped.empty() ||
        estimated_cycles(added, session) > kHopelessEstimate * estimated_cycles(dropped, session))
      continue;
    graph::LoadedPlan other = session.load(plan, session.default_answers(*plan));
    const std::vector<PlanTimes> times = stopwatch.time({&best, &other}, kComparingSeconds);
    const auto time_of = [](const std::vector<CountedWorkload>& some,
                            const std::map<std::string, double>& all) {
      double sum = 0;
      for (const auto& [workload, count] : some) sum += all.at(to_text(workload));
      return sum;
    };
    const double theirs = time_of(added, times_by_workload(*plan, times[1]));
    const double ours = time_of(dropped, times_by_workload(best.plan(), times[0]));
    remark(fmt::format("with {}={}, its steps take {} in place of {}", knob, to_text(values[1]),
                       time_text(theirs), time_text(ours)));
    if (theirs < kClearGain * ours) best = std::move(other);
  }
  return best;
}

// Lists the workloads that the database lacks, as many of the slowest as there is time for.
std::vector<CountedWorkload> worth_a_job(const ModelSession& session, const graph::Plan& plan,
                                         const std::map<std::string, double>& times,
                                         double seconds) {
  const std::vector<CountedWorkload> all = plan.workloads();
  const std::vector<Answer> answers = session.best_answers(plan);
  double total = 0;
  for (const auto& [text, time] : times) total += time;
  std::multimap<double, CountedWorkload, std::greater<>> ranked;
  for (size_t i = 0; i < all.size(); ++i) {
    const double time = times.at(to_text(all[i].workload));
    if (time >= kLeastShareForAJob * total &&
        (session.options().retunes || !answers[i].is_vouched_for()))
      ranked.emplace(time, all[i]);
  }
  std::vector<CountedWorkload> chosen;
  for (const auto& [time, entry] : ranked) {
    if (chosen.empty() || static_cast<double>(chosen.size() + 1) * kSecondsForAWorkload <= seconds)
      chosen.push_back(entry);
  }
  return chosen;
}

int64_t run_job(const ModelSession& session, std::vector<CountedWorkload> workloads,
                double seconds) {
  if (workloads.empty()) return 0;
  JobRequest request{std::move(workloads), session.options().choices(), session.options().settings};
  request.settings.seconds = seconds;
  request.name = session.options().name_for_job();
  const std::unique_ptr<Service> service = open_service(session.options(), Need::server);
  const int64_t job = service->submit(request).record.id;
  remark(fmt::format("job {} tunes the {} slowest layers that the database lacks", job,
                     request.workloads.size()));
  const JobRecord end = watch_with_progress(*service, job, true).record;
  if (end.state == JobState::cancelled)
    fail("job {} was cancelled; compiling again continues from its trials", job);
  if (end.state != JobState::done)
    remark(fmt::format("job {} did not end well: {}", job, end.message));
  return job;
}

// The database's best comes first, and then the leaders among its trials.
Challengers challengers_for(const ModelSession& session, const graph::Plan& plan) {
  const std::unique_ptr<Service> service = open_service(session.options(), Need::records);
  Challengers challengers;
  for (const Answer& answer : session.best_answers(plan)) {
    const Problem& problem = answer.problem;
    std::vector<Candidate>& own =
        challengers[to_text(problem.workload)] = {answer.kernel.candidate};
    if (answer.match != Match::exact) continue;
    std::multimap<double, Candidate> ranked;
    service->for_each_trial({problem.workload, problem.target.name()}, [&](const Trial& trial) {
      if (trial.outcome.ok() && trial.phase == Phase::search)
        ranked.emplace(trial.outcome.time_us, trial.candidate);
    });
    for (const auto& [time, candidate] : ranked) {
      if (own.size() <= kLeadingTrials && std::ranges::count(own, candidate) == 0)
        own.push_back(candidate);
    }
  }
  return challengers;
}

PlanRecord record_of(const ModelSession& session, const graph::LoadedPlan& plan) {
  PlanRecord record{session.key(), session.target().name(),
                    printable(Path(session.options().inputs.at(0)).filename().string())};
  record.choices = plan.plan().choices;
  for (const auto& [text, kernel] : plan.kernels())
    record.kernels[text] = {kernel->answer.kernel.candidate, kernel->answer.kernel.program.id()};
  return record;
}

// Another machine's times cannot be had here, so all the time goes to the job.
TunedModel tune_from_afar(ModelSession& session, double seconds) {
  const std::shared_ptr<const graph::Plan> plan = session.plan({});
  std::map<std::string, double> estimates;
  for (const CountedWorkload& entry : plan->workloads())
    estimates[to_text(entry.workload)] = estimated_cycles({entry}, session);
  const int64_t job = run_job(session, worth_a_job(session, *plan, estimates, seconds), seconds);
  graph::LoadedPlan best = session.best_known({});
  PlanRecord record = record_of(session, best);
  record.job = job;
  return {std::move(best), std::move(record)};
}

// A kernel that wins alone may lose among the others, with what they leave in the caches.
graph::LoadedPlan faster_of_each(ModelSession& session, Stopwatch& stopwatch,
                                 const graph::LoadedPlan& untuned, const graph::LoadedPlan& tuned) {
  constexpr double kClearLoss = 1.05;
  const std::vector<PlanTimes> times = stopwatch.time({&untuned, &tuned}, kComparingSeconds);
  const std::map<std::string, double> before = times_by_workload(untuned.plan(), times[0]);
  graph::Kernels kept;
  for (const auto& [text, time_us] : times_by_workload(tuned.plan(), times[1])) {
    if (time_us > kClearLoss * before.at(text)) kept[text] = untuned.kernels().at(text);
  }
  return session.replace(tuned, kept);
}

TunedModel tune_with_times(ModelSession& session, Stopwatch& stopwatch, double deadline) {
  graph::LoadedPlan plan = fastest_layouts(session, stopwatch, deadline);
  const std::map<std::string, double> times =
      times_by_workload(plan.plan(), stopwatch.time({&plan}, 0)[0]);
  // Each round of a race would send a worker all the weights.
  const bool has_race = session.options().settings.trials == 0 && !session.is_remote();
  const double seconds =
      std::max(1.0, (has_race ? kShareOfJob : 1) * (deadline - steady_seconds()));
  const int64_t job = run_job(session, worth_a_job(session, plan.plan(), times, seconds), seconds);
  if (!has_race) {
    const graph::LoadedPlan tuned =
        session.replace(plan, session.build(session.best_answers(plan.plan())));
    plan = session.checked(session.is_remote() ? faster_of_each(session, stopwatch, plan, tuned)
                                               : tuned);
  } else {
    Challengers challengers = challengers_for(session, plan.plan());
    for (const auto& [text, kernel] : session.stored_record().value_or(PlanRecord{}).kernels)
      challengers[text].insert(challengers[text].begin(), kernel.candidate);
    plan = race(session, stopwatch, std::move(plan), challengers, deadline);
  }
  PlanRecord record = measured_record(session, stopwatch, plan);
  record.job = job;
  return {std::move(plan), std::move(record)};
}

}  // namespace

TunedModel tune_model(ModelSession& session, Stopwatch& stopwatch, double seconds) {
  catch_stop_signals();
  const double deadline = steady_seconds() + seconds;
  // A database that cannot be written is refused now. A private server stops when it is idle, so
  // each stage opens the service for itself.
  open_service(session.options(), Need::server);
  TunedModel tuned = session.can_time() ? tune_with_times(session, stopwatch, deadline)
                                        : tune_from_afar(session, seconds);
  PlanRecord stored = tuned.record;
  if (stored.steps.size() > kMostRecordedSteps) {
    std::ranges::stable_sort(stored.steps, std::greater(), &StepTime::time_us);
    stored.steps.resize(kMostRecordedSteps);
  }
  open_service(session.options(), Need::server)->save_plan(stored);
  return tuned;
}

PlanRecord measured_record(ModelSession& session, Stopwatch& stopwatch,
                           const graph::LoadedPlan& plan) {
  PlanRecord record = record_of(session, plan);
  if (!session.can_time()) return record;
  const std::shared_ptr<const graph::Plan> usual = session.plan({});
  const auto is_default = [](const auto& entry) {
    return entry.second->answer.match == Match::fallback;
  };
  std::optional<graph::LoadedPlan> untuned;
  if (plan.plan().choices != usual->choices || !std::ranges::all_of(plan.kernels(), is_default))
    untuned = session.load(usual, session.default_answers(*usual));
  std::vector<const graph::LoadedPlan*> both = {&plan};
  if (untuned) both.push_back(&*untuned);
  const std::vector<PlanTimes> times = stopwatch.time(both, kComparingSeconds);
  record.time_us = times.front().total_us;
  record.untuned_us = times.back().total_us;
  record.steps = step_times(session, plan, times[0]);
  return record;
}

}  // namespace hone
