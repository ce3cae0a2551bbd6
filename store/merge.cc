// Joins databases. Their ids mean nothing to each other, so a record is known by what it holds.
#include <algorithm>
#include <map>
#include <set>

#include "schema/workload_text.h"
#include "store/maintenance.h"

namespace hone {
namespace {

constexpr const char* kStillRunning =
    "it was still running in the database that it was merged from";

std::string identity(const JobRecord& job) {
  std::string text =
      fmt::format("{} {} {}", job.created_ms, job.settings.seed, name(job.settings.cache));
  for (const JobItem& item : job.items)
    text += fmt::format("\n{} {}", to_text(item.workload), item.target.name());
  return digest(text);
}

std::string identity(const Trial& trial) {
  return digest(fmt::format("{} {} {} {} {} {}", trial.created_ms, name(trial.phase),
                            trial.program_id, trial.outcome.time_us, trial.problem.target.name(),
                            trial.provenance.worker));
}

// Lists the programs that have been proved wrong, or that have lost finals of which `other` knows
// nothing.
std::set<std::string> settled_programs(const Store& own, const Store& other, const Problem& problem,
                                       bool has_best) {
  const TrialFilter filter{problem.workload, problem.target.name(), problem.cache};
  std::set<std::string> theirs;
  other.trials.for_each(filter, [&](const Trial& trial) { theirs.insert(identity(trial)); });
  std::set<std::string> programs;
  own.trials.for_each(filter, [&](const Trial& trial) {
    if (trial.phase != Phase::final || theirs.contains(identity(trial))) return;
    const Status status = trial.outcome.status;
    if (has_best || status == Status::wrong_result || status == Status::crash)
      programs.insert(trial.program_id);
  });
  return programs;
}

}  // namespace

Tally merge(Store& store, const Store& other, const Admission& admit) {
  Tally added;
  std::map<int64_t, int64_t> job_numbers;  // The key is the number in `other`.
  const auto merge_job = [&](JobRecord job, const JobRecord* own) {
    const int64_t theirs = job.id;
    if (job.state == JobState::running) {
      job.state = JobState::failed;
      job.message = kStillRunning;
    }
    job.request_id.clear();  // It was not asked of this server.
    job.id = own != nullptr ? own->id : store.jobs.add(job);
    job_numbers[theirs] = job.id;
    added.jobs += own == nullptr ? 1 : 0;
    // It may have ended since an earlier merge.
    if (own == nullptr || own->message == kStillRunning) store.jobs.save(job);
    std::set<std::string> known;
    store.trials.for_each({.job = job.id},
                          [&](const Trial& trial) { known.insert(identity(trial)); });
    other.trials.for_each({.job = theirs}, [&](Trial& trial) {
      if (known.contains(identity(trial))) return;
      trial.job = job.id;
      store.trials.add(trial);
      ++added.trials;
    });
  };
  const auto merge_finalists = [&](const Problem& problem) {
    std::vector<Finalist> all = store.finals.finalists(problem);
    const auto is_sound = [](const Finalist& each) { return each.doubt == Doubt::none; };
    const std::set<std::string> settled =
        settled_programs(store, other, problem, std::ranges::any_of(all, is_sound));
    const int64_t before = added.finalists;
    for (Finalist& finalist : other.finals.finalists(problem)) {
      const std::string id = finalist.program.id();
      const auto own =
          std::ranges::find(all, id, [](const Finalist& each) { return each.program.id(); });
      const bool clears_doubt = own != all.end() && !is_sound(*own) && is_sound(finalist);
      if (settled.contains(id) || (own != all.end() && !clears_doubt)) continue;
      std::optional<Program> program = admit(problem, finalist);
      if (!program) continue;
      finalist.program = std::move(*program);
      if (clears_doubt) all.erase(own);
      all.push_back(std::move(finalist));
      ++added.finalists;
    }
    if (added.finalists == before) return;
    std::stable_partition(all.begin(), all.end(), is_sound);
    // A custom kernel's definition is code, and so comes only with a finalist that is admitted.
    store.finals.add({all.back().program.workload, problem.target, problem.cache}, {}, all);
  };

  store.connection().transaction([&] {
    std::map<std::string, JobRecord> own;
    for (const JobRecord& job : store.jobs.list(0, INT64_MAX)) own.emplace(identity(job), job);
    std::vector<JobRecord> theirs = other.jobs.list(0, INT64_MAX);
    std::ranges::reverse(theirs);
    for (const JobRecord& job : theirs) {
      const auto found = own.find(identity(job));
      merge_job(job, found == own.end() ? nullptr : &found->second);
    }
    for (const Target& target : other.finals.targets())
      std::ranges::for_each(other.finals.tuned(target), merge_finalists);
    for (PlanRecord& plan : other.finals.plans("", "")) {
      plan.job = job_numbers[plan.job];
      if (store.finals.plans(plan.target, plan.key).empty()) save_plan(store.connection(), plan);
    }
  });
  return added;
}

}  // namespace hone
