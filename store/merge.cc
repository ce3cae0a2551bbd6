// Joins databases. Their ids mean nothing to each other, so a record is known by what it holds.
#include <algorithm>
#include <map>
#include <set>

#include "schema/workload_text.h"
#include "store/maintenance.h"

namespace hone {
namespace {

constexpr size_t kTrialsInAStep = 1000;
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

class Merger {
 public:
  Merger(const Store& reader, const WithStore& with_store, const Store& other,
         const Admission& admit)
      : reader_(reader), with_store_(with_store), other_(other), admit_(admit) {}

  Tally run() {
    std::map<std::string, JobRecord> own;
    for (const JobRecord& job : reader_.jobs.list(0, INT64_MAX)) own.emplace(identity(job), job);
    std::vector<JobRecord> theirs = other_.jobs.list(0, INT64_MAX);
    std::ranges::reverse(theirs);
    for (const JobRecord& job : theirs) {
      const auto found = own.find(identity(job));
      add_job(job, found == own.end() ? nullptr : &found->second);
      add_trials(job.id);
    }
    for (const Target& target : other_.finals.targets()) {
      for (const Problem& problem : other_.finals.tuned(target))
        step([&](Store& store) { add_finalists(store, problem); });
    }
    for (PlanRecord& plan : other_.finals.plans("", "")) {
      plan.job = job_numbers_[plan.job];
      step([&](Store& store) {
        if (store.finals.plans(plan.target, plan.key).empty()) save_plan(store.connection(), plan);
      });
    }
    return added_;
  }

 private:
  void step(const std::function<void(Store&)>& change) const {
    with_store_([&](Store& store) { store.connection().transaction([&] { change(store); }); });
  }

  void add_job(JobRecord job, const JobRecord* own) {
    int64_t& number = job_numbers_[job.id];
    if (job.state == JobState::running) {
      job.state = JobState::failed;
      job.message = kStillRunning;
    }
    job.request_id.clear();  // It was not asked of this server.
    step([&](Store& store) {
      number = job.id = own != nullptr ? own->id : store.jobs.add(job);
      // It may have ended since an earlier merge.
      if (own == nullptr || own->message == kStillRunning) store.jobs.save(job);
    });
    added_.jobs += own == nullptr ? 1 : 0;
  }

  void add_trials(int64_t their_job) {
    const int64_t job = job_numbers_.at(their_job);
    std::set<std::string> known;
    reader_.trials.for_each({.job = job},
                            [&](const Trial& trial) { known.insert(identity(trial)); });
    std::vector<Trial> pending;
    const auto store_pending = [&] {
      step([&](Store& store) {
        for (const Trial& trial : pending) store.trials.add(trial);
      });
      added_.trials += std::ssize(pending);
      pending.clear();
    };
    other_.trials.for_each({.job = their_job}, [&](Trial& trial) {
      if (known.contains(identity(trial))) return;
      trial.job = job;
      pending.push_back(trial);
      if (pending.size() == kTrialsInAStep) store_pending();
    });
    if (!pending.empty()) store_pending();
  }

  void add_finalists(Store& store, const Problem& problem) {
    std::vector<Finalist> all = store.finals.finalists(problem);
    const auto is_sound = [](const Finalist& each) { return each.doubt == Doubt::none; };
    const std::set<std::string> settled =
        settled_programs(store, other_, problem, std::ranges::any_of(all, is_sound));
    std::optional<Workload> admitted;
    for (Finalist& finalist : other_.finals.finalists(problem)) {
      const std::string id = finalist.program.id();
      const auto own =
          std::ranges::find(all, id, [](const Finalist& each) { return each.program.id(); });
      const bool clears_doubt = own != all.end() && !is_sound(*own) && is_sound(finalist);
      if (settled.contains(id) || (own != all.end() && !clears_doubt)) continue;
      std::optional<Program> program = admit_(problem, finalist);
      if (!program) continue;
      finalist.program = std::move(*program);
      admitted = finalist.program.workload;
      if (clears_doubt) all.erase(own);
      all.push_back(std::move(finalist));
      ++added_.finalists;
    }
    if (!admitted) return;
    std::stable_partition(all.begin(), all.end(), is_sound);
    // A custom kernel's definition is code, and so comes only with a finalist that is admitted.
    store.finals.add({*admitted, problem.target, problem.cache}, {}, all);
  }

  const Store& reader_;
  const WithStore& with_store_;
  const Store& other_;
  const Admission& admit_;
  Tally added_;
  std::map<int64_t, int64_t> job_numbers_;  // The key is the number in the other database.
};

}  // namespace

Tally merge_in_steps(const Store& reader, const WithStore& with_store, const Store& other,
                     const Admission& admit) {
  return Merger(reader, with_store, other, admit).run();
}

Tally merge(Store& store, const Store& other, const Admission& admit) {
  Tally added;
  store.connection().transaction([&] {
    added = merge_in_steps(
        store, [&](const auto& step) { step(store); }, other, admit);
  });
  return added;
}

}  // namespace hone
