#include "server/coordinator/running_jobs.h"

#include <algorithm>

#include "base/clock.h"
#include "base/log.h"
#include "server/jobs/possible_targets.h"

namespace hone {
namespace {

// A crash gives a job at most so much time over its limit.
constexpr double kSaveSeconds = 0.5;

// A watcher has so long to find a restarted server. A private one is started by that watcher
// itself.
constexpr double kReturnSeconds = 60;
constexpr double kPrivateReturnSeconds = 5;

JobRecord as_cancelled(JobRecord job) {
  job.state = JobState::cancelled;
  job.message = "cancelled";
  job.finished_ms = unix_milliseconds();
  return job;
}

}  // namespace

void RunningJobs::resume() {
  const double now = options_.clock();
  for (const JobRecord& record : store_.jobs.running()) {
    if (options_.is_private && !record.is_private) continue;
    Job& job = jobs_.try_emplace(record.id, record, store_, *options_.families).first->second;
    log_event("job_resumed", "job {job} goes on", {{"job", record.id}});
    job.await_return(now);
    if (job.is_placed()) guarded(record.id, [&] { job.start(record, now); });
    if (record.needs_watcher)
      watchers_[record.id].until =
          now + (options_.is_private ? kPrivateReturnSeconds : kReturnSeconds);
  }
}

std::optional<JobRecord> RunningJobs::placed(const JobRecord& job) const {
  std::vector<Target> targets;
  for (const TargetChoice& choice : job.awaited) {
    const std::vector<Target> matches = matching_targets(choice, roster_.offers());
    if (!matches.empty()) targets.push_back(only_target(choice, matches));
  }
  if (targets.size() < job.awaited.size()) return std::nullopt;
  return with_items(job, targets, *options_.families);
}

std::string RunningJobs::awaited_text(const JobRecord& job) const {
  std::vector<std::string> missing;
  for (const TargetChoice& choice : job.awaited) {
    if (matching_targets(choice, roster_.offers()).empty()) missing.push_back(describe(choice));
  }
  return fmt::format("{}; attached: {}", join(missing, " and "), describe(roster_.offers()));
}

bool RunningJobs::lacks_worker(const JobRequest& request) const {
  return std::ranges::any_of(request.targets, [&](const TargetChoice& choice) {
    return options_.is_private ? matching_targets(choice, roster_.offers()).empty()
                               : !roster_.obstacle(choice).empty();
  });
}

int64_t RunningJobs::submit(const JobRequest& request) {
  if (const int64_t earlier = store_.jobs.made_by(request); earlier != 0) return earlier;
  if (draining_since_) fail(ErrorKind::unavailable, "the server is stopping");
  if (jobs_.size() >= options_.most_jobs)
    fail(ErrorKind::exhausted, "the server has its limit of {} running jobs", options_.most_jobs);
  JobRecord record = plan_job(request, *options_.families);
  record.is_private = options_.is_private;
  for (const TargetChoice& choice : request.targets) {
    if (matching_targets(choice, roster_.offers()).empty()) require_possible(choice);
    if (const std::string reason = roster_.obstacle(choice); !reason.empty()) fail("{}", reason);
  }
  if (std::optional<JobRecord> ready = placed(record)) {
    record = std::move(*ready);
  } else if (options_.is_private) {
    fail(roster_.workers().empty() ? ErrorKind::failed : ErrorKind::bad_input,
         "no worker offers {}", awaited_text(record));
  }
  const int64_t id = record.id = store_.jobs.add(record);
  log_event("job_submitted", "job {job} submitted", {{"job", id}, {"token", request.owner}});
  Job& job = jobs_.try_emplace(id, record, store_, *options_.families).first->second;
  if (job.is_placed()) guarded(id, [&] { job.start(record, options_.clock()); });
  advance(id);
  return id;
}

void RunningJobs::place_all() {
  for (auto& entry : jobs_) {
    Job& job = entry.second;
    if (job.is_placed() || job.ended()) continue;
    guarded(entry.first, [&] {
      std::optional<JobRecord> ready = placed(job.record());
      if (!ready) return;
      store_.jobs.place(*ready);
      job.start(std::move(*ready), options_.clock());
    });
  }
}

// It is stored as cancelled at once, so that a crash during its last finals does not revive it.
void RunningJobs::cancel(int64_t job) {
  const auto live = jobs_.find(job);
  const JobRecord record = live != jobs_.end() ? live->second.record() : store_.jobs.at(job);
  if (record.state != JobState::running) return;
  if (live != jobs_.end()) live->second.cancel(options_.clock());
  store_.jobs.save(as_cancelled(record));
  advance(job);
}

void RunningJobs::fail_all(const std::string& reason) {
  for (auto& [id, job] : jobs_) job.fail(reason);
  advance_all();
}

void RunningJobs::add_watcher(int64_t job) {
  if (!is_running(job)) return;
  Job& watched = jobs_.at(job);
  if (!watched.record().needs_watcher && !watched.is_cancelled()) {
    watched.set_needs_watcher();
    guarded(job, [&] { store_.jobs.save(watched.record(), std::vector<size_t>()); });
  }
  ++watchers_[job].count;
}

void RunningJobs::drop_watcher(int64_t job, double grace_seconds) {
  if (const auto found = watchers_.find(job); found != watchers_.end())
    found->second = {found->second.count - 1, options_.clock() + grace_seconds};
  cancel_abandoned();
}

void RunningJobs::cancel_abandoned() {
  std::vector<int64_t> abandoned;
  for (const auto& [job, watchers] : watchers_) {
    if (watchers.count == 0 && options_.clock() >= watchers.until && !draining_since_)
      abandoned.push_back(job);
  }
  for (const int64_t job : abandoned) {
    watchers_.erase(job);
    guarded(job, [&] { cancel(job); });
  }
}

size_t RunningJobs::running_count() const {
  return std::count_if(jobs_.begin(), jobs_.end(),
                       [](auto& entry) { return !entry.second.ended(); });
}

JobStatus RunningJobs::status(int64_t job) const {
  if (!jobs_.contains(job)) return stored_status(store_.jobs.at(job));
  JobStatus status = jobs_.at(job).status(options_.clock());
  if (!is_running(job)) return status;
  JobRecord& record = status.record;
  if (record.items.empty()) record.message = kWaiting + awaited_text(record);
  bool names_holder = false;
  for (const auto& [id, worker] : roster_.workers()) {
    const std::string reason = roster_.obstacle(worker.info);
    const WorkerInfo& info = worker.info;
    const auto serves = [&](const JobItem& item) { return can_serve(info, item.target); };
    const auto fits = [&](const TargetChoice& choice) {
      return !matching_targets(choice, info.targets).empty();
    };
    if (!reason.empty() &&
        (std::ranges::any_of(record.items, serves) || std::ranges::any_of(record.awaited, fits)))
      record.message += fmt::format("; {} cannot help: {}", info.name, reason);
    // It goes first, since a terminal cuts the line short. One is enough for a line.
    if (!worker.waiting_for.empty() && jobs_.at(job).is_served_by(info) &&
        !std::exchange(names_holder, true)) {
      record.message =
          fmt::format("{} for {}; {}", options_.is_private ? "waiting" : info.name + " waits",
                      worker.waiting_for, record.message);
    }
  }
  return status;
}

std::vector<JobStatus> RunningJobs::statuses() const {
  std::vector<JobStatus> statuses;
  for (const auto& [id, job] : jobs_) {
    if (!job.ended()) statuses.push_back(status(id));
  }
  return statuses;
}

void RunningJobs::guarded(int64_t job, const std::function<void()>& step) {
  try {
    step();
  } catch (const std::exception& error) {
    log_event("job_error", "job {job}: {reason}", {{"job", job}, {"reason", error.what()}});
    if (const auto found = jobs_.find(job); found != jobs_.end()) found->second.fail(error.what());
  }
}

void RunningJobs::advance(int64_t id) {
  const auto found = jobs_.find(id);
  if (found == jobs_.end()) return;
  Job& job = found->second;
  // No finals are lent while it drains, so no deadline may pass either.
  const double now = draining_since_ && !job.is_cancelled() ? *draining_since_ : options_.clock();
  guarded(id, [&] {
    job.advance(roster_.available(), now,
                [&](const Problem& problem, const std::vector<Finalist>& finalists) {
                  store_.finals.add(problem, {}, finalists);
                  if (options_.bests_changed) options_.bests_changed(problem.workload);
                });
  });
  const std::vector<size_t> settled = job.take_settled();
  if (!job.ended() && !job.is_cancelled() && !settled.empty())
    guarded(id, [&] { store_.jobs.save(job.record(), settled); });
  if (!job.ended()) return;
  try {
    store_.jobs.save(job.record());
  } catch (const Error&) {
    return;  // Watchers still get the end from memory, and storing it is tried again.
  }
  log_event("job_ended", "job {job} {state}", {{"job", id}, {"state", name(job.record().state)}});
  on_end_(id);
  watchers_.erase(id);
  jobs_.erase(found);
}

void RunningJobs::advance_all() {
  for (auto entry = jobs_.begin(); entry != jobs_.end();) advance((entry++)->first);
}

void RunningJobs::reload(Job& job) {
  JobRecord record = store_.jobs.at(job.record().id);
  for (size_t i = 0; i < record.items.size(); ++i) {
    JobItem& item = record.items[i];
    const bool lost_best =
        item.ending == Ending::confirmed &&
        store_.finals.finalists({item.workload, item.target, record.settings.cache}).empty();
    if (lost_best || item.trials < job.record().items[i].trials)
      item = {item.workload, item.count, item.target, item.trials};
  }
  store_.jobs.save(record);
  job.start(std::move(record), options_.clock());
}

void RunningJobs::save_clocks() {
  if (options_.clock() < clocks_saved_ + kSaveSeconds) return;
  clocks_saved_ = options_.clock();
  for (const auto& entry : jobs_) {
    const Job& job = entry.second;
    if (job.record().settings.seconds > 0 && job.is_placed() && !job.ended() && !job.is_cancelled())
      guarded(entry.first, [&] { store_.jobs.save(job.record(), std::vector<size_t>()); });
  }
}

void RunningJobs::tick() {
  cancel_abandoned();
  advance_all();
  save_clocks();
}

void RunningJobs::reload_all() {
  advance_all();
  for (auto& entry : jobs_) {
    Job& job = entry.second;
    if (job.is_placed() && !job.ended() && !job.is_cancelled())
      guarded(entry.first, [&] { reload(job); });
  }
}

}  // namespace hone
