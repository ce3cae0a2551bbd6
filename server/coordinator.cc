#include "server/coordinator.h"

#include <algorithm>

#include "base/clock.h"
#include "base/log.h"
#include "kernels/cpu/host.h"
#include "kernels/lookup.h"

namespace hone {

Coordinator::Coordinator(Store& store, CoordinatorOptions options)
    : store_(store),
      options_(std::move(options)),
      // No lease of an earlier server can be mistaken for one of ours.
      last_lease_(static_cast<uint64_t>(unix_milliseconds()) << 16) {
  store_.fail_running_jobs(kServerStopped);
}

std::vector<WorkerInfo> Coordinator::attached() const {
  std::vector<WorkerInfo> infos;
  infos.reserve(workers_.size());
  for (const auto& [id, worker] : workers_) {
    if (hindrance(worker.info).empty()) infos.push_back(worker.info);
  }
  return infos;
}

std::vector<Target> Coordinator::offers() const {
  std::vector<Target> targets;
  for (const WorkerInfo& worker : attached())
    targets.insert(targets.end(), worker.targets.begin(), worker.targets.end());
  return targets;
}

std::string Coordinator::hindrance(const WorkerInfo& worker) const {
  if (!worker.fault.empty() || worker.compiling != Compiling::elsewhere || has_builder(worker))
    return worker.fault;
  return fmt::format(
      "it does not compile, and no worker builds for {0}; start one where {0}-linux-gnu-g++ is",
      name(worker.architecture));
}

bool Coordinator::can_place(const JobRequest& request) const {
  return std::none_of(request.targets.begin(), request.targets.end(), [&](const auto& choice) {
    return matching_targets(choice, offers()).empty();
  });
}

int64_t Coordinator::submit(const JobRequest& request) {
  std::vector<Target> targets;
  for (const TargetChoice& choice : request.targets) {
    const std::vector<Target> matches = matching_targets(choice, offers());
    if (matches.empty()) {
      for (const auto& [id, worker] : workers_) {
        if (!matching_targets(choice, worker.info.targets).empty())
          fail("the worker {} has {}, but {}", worker.info.name, describe(choice),
               hindrance(worker.info));
      }
      fail(workers_.empty() ? ErrorKind::failed : ErrorKind::bad_input,
           "no worker offers {}; attached: {}", describe(choice), describe(offers()));
    }
    targets.push_back(only_target(choice, matches));
  }
  JobRecord record = plan_job(request, targets, *options_.families);
  const int64_t id = record.id = store_.add_job(record);
  log_line("job {} submitted, with {} items", id, record.items.size());
  jobs_.emplace(id, Job(std::move(record), store_, *options_.families, options_.clock()));
  advance_jobs();
  return id;
}

void Coordinator::cancel(int64_t job) {
  if (const auto found = jobs_.find(job); found != jobs_.end())
    found->second.cancel(options_.clock());
  advance_jobs();
}

void Coordinator::fail_all(const std::string& reason) {
  for (auto& [id, job] : jobs_) job.fail(reason);
  advance_jobs();
}

bool Coordinator::has_jobs() const {
  return std::any_of(jobs_.begin(), jobs_.end(), [](auto& entry) { return !entry.second.ended(); });
}

JobStatus Coordinator::status(int64_t job, bool with_results) const {
  const auto live = jobs_.find(job);
  JobStatus status = live != jobs_.end() ? live->second.status(options_.clock())
                                         : JobStatus{store_.job(job), 1, 0};
  for (const auto& [id, worker] : workers_) {
    const std::string reason = is_running(job) ? hindrance(worker.info) : "";
    const auto serves = [&info = worker.info](const JobItem& item) {
      return can_serve(info, item.target);
    };
    if (!reason.empty() && std::ranges::any_of(status.record.items, serves))
      status.record.message += fmt::format("; {} cannot help: {}", worker.info.name, reason);
  }
  if (with_results && status.record.state != JobState::running) {
    status.results = results_of(store_, status.record, *options_.families);
  }
  return status;
}

std::vector<JobStatus> Coordinator::jobs(int64_t before_id, int64_t limit) const {
  std::vector<JobStatus> statuses;
  for (JobRecord& record : store_.jobs(before_id, limit)) {
    statuses.push_back(jobs_.contains(record.id) ? status(record.id, false)
                                                 : JobStatus{std::move(record), 1, 0});
  }
  return statuses;
}

std::vector<WorkerStatus> Coordinator::workers() const {
  std::vector<WorkerStatus> statuses;
  statuses.reserve(workers_.size());
  for (const auto& [id, worker] : workers_) {
    statuses.push_back({worker.info, worker.loan ? worker.loan->job : 0});
  }
  return statuses;
}

Target Coordinator::resolve(const TargetChoice& choice) const {
  return resolve_target(choice, {[&] { return offers(); }, [&] { return stored_targets(store_); },
                                 cpu::host_targets});
}

SyncReply Coordinator::sync(const SyncRequest& request) {
  const auto [entry, is_new] = workers_.try_emplace(request.worker.id);
  Worker& worker = entry->second;
  worker.info = request.worker;
  worker.last_seen = options_.clock();
  if (is_new) log_line("worker {} attached: {}", worker.info.name, describe(worker.info.targets));

  const auto holds_it = [&] { return worker.loan && worker.loan->id == request.lease; };
  for (const Report& report : request.reports) {
    if (holds_it()) guarded(worker.loan->job, [&] { accept(worker, report); });
  }
  if (request.lease != worker.building) worker.building = 0;
  if (!request.binaries.empty()) accept_builds(worker, request.binaries);
  if (request.leaving || (request.lease == 0 && worker.loan && !worker.loan->unsent))
    take_back(worker, false);
  if (request.leaving) {
    log_line("worker {} left", worker.info.name);
    workers_.erase(entry);
    advance_jobs();
    return {};
  }
  advance_jobs();
  if (worker.building != 0) return {.keep_lease = unsent(worker.building) != nullptr};
  if (request.lease != 0) return {.keep_lease = holds_it() && is_wanted(worker)};
  return {.lease = next_lease(worker)};
}

void Coordinator::tick() {
  for (auto entry = workers_.begin(); entry != workers_.end();) {
    if (options_.clock() - entry->second.last_seen < options_.silence_seconds) {
      ++entry;
      continue;
    }
    log_line("worker {} fell silent", entry->second.info.name);
    take_back(entry->second, true);
    entry = workers_.erase(entry);
  }
  advance_jobs();
}

void Coordinator::guarded(int64_t job, const std::function<void()>& step) {
  try {
    step();
  } catch (const std::exception& error) {
    log_line("job {}: {}", job, error.what());
    if (const auto found = jobs_.find(job); found != jobs_.end()) found->second.fail(error.what());
  }
}

void Coordinator::advance_jobs() {
  if (jobs_.empty()) return;
  const std::vector<WorkerInfo> workers = attached();
  for (auto entry = jobs_.begin(); entry != jobs_.end();) {
    Job& job = (entry++)->second;
    job.advance(workers, options_.clock());
    if (!job.ended()) continue;
    try {
      store_.finish_job(job.record());
    } catch (const Error&) {
      continue;  // Watchers still get the end from memory, and storing it is tried again.
    }
    const int64_t id = job.record().id;
    log_line("job {} {}", id, name(job.record().state));
    jobs_.erase(id);
  }
}

}  // namespace hone
