#include "server/jobs/job.h"

#include <algorithm>
#include <cmath>

#include "base/clock.h"
#include "kernels/lookup/lookup.h"
#include "kernels/verify/verifier.h"
#include "schema/job_name.h"
#include "schema/machine_fault.h"
#include "schema/workload_rules.h"
#include "schema/workload_text.h"

namespace hone {
namespace {

constexpr double kSecondsWithoutBudget = 60;  // Each item gets so many.
constexpr double kGraceSeconds = 1.5;
constexpr double kCancelGraceSeconds = 3;
// Listing the results and freeing the tensors come after a job's end, and so out of its grace.
constexpr double kSecondsPerResult = 4e-4;
constexpr double kBytesFreedPerSecond = 5e9;
// A job that goes on after a restart has at least this long, for its workers to return.
constexpr double kResumeSeconds = 10;
constexpr double kReturnSeconds = 120;
constexpr const char* kNeverTried = "the job ended before its first trial";

bool any_serves(const std::vector<WorkerInfo>& workers, const JobItem& item) {
  return std::ranges::any_of(workers, [&](const WorkerInfo& worker) {
    return can_serve(worker, item.target) && worker.allows(item.workload);
  });
}

bool has_room(const WorkerInfo& worker, int64_t bytes) {
  return worker.memory_bytes == 0 || bytes <= worker.memory_bytes;
}

void validate(const JobSettings& settings, const Families& families) {
  const auto is_named = [&](const Family* family) { return family->name() == settings.family; };
  if (!settings.family.empty() && settings.family != kPlainSums &&
      std::ranges::none_of(families, is_named))
    reject("there is no family '{}'; `hone space` lists a workload's", settings.family);
  if (settings.priority < -kMaxPriority || settings.priority > kMaxPriority)
    reject("priority={0} must be from -{1} to {1}", settings.priority, kMaxPriority);
  validate_max_error(settings.max_error);
  if (settings.trials < 0) reject("trials={} must not be negative", settings.trials);
  if (!std::isfinite(settings.seconds) || settings.seconds < 0) {
    reject("seconds={} must be finite and not negative", settings.seconds);
  }
}

}  // namespace

JobRecord plan_job(const JobRequest& request, const Families& families) {
  validate(request.settings, families);
  if (request.workloads.empty()) reject("a job needs at least one workload");
  if (request.targets.empty()) reject("a job needs at least one target");
  if (request.workloads.size() * request.targets.size() > kMaxJobItems) {
    reject("{} workloads on {} targets are over the limit of {} for one job",
           request.workloads.size(), request.targets.size(), kMaxJobItems);
  }
  for (const CountedWorkload& entry : request.workloads)
    validate_max_error(request.settings.max_error, entry.workload);
  if (!request.name.empty()) validate_job_name(request.name);
  const std::vector<CountedWorkload> workloads = merged(request.workloads);
  return {.settings = request.settings,
          .created_ms = unix_milliseconds(),
          .owner = request.owner,
          .request_id = request.id,
          .unplaced = workloads,
          .awaited = request.targets,
          .name = request.name.empty()
                      ? default_job_name(to_text(workloads[0].workload), workloads.size())
                      : request.name,
          .brings_kernels = request.brings_kernels};
}

JobRecord with_items(JobRecord job, const std::vector<Target>& targets, const Families& families) {
  std::set<std::string> seen;
  for (const Target& target : targets) {
    if (!seen.insert(target.name()).second) continue;
    for (const auto& [workload, count] : job.unplaced) {
      Catalog::require_served(workload, target, job.settings.family, families);
      job.items.push_back({workload, count, target});
    }
  }
  job.unplaced.clear();
  job.awaited.clear();
  return job;
}

bool can_serve(const WorkerInfo& worker, const Target& target) {
  const std::vector<int>& versions = worker.program_versions;
  return std::find(versions.begin(), versions.end(), kProgramVersion) != versions.end() &&
         std::any_of(worker.targets.begin(), worker.targets.end(),
                     [&](const Target& offer) { return offer.serves(target); });
}

bool can_serve(const WorkerInfo& worker, const Target& target, const Workload& workload) {
  return can_serve(worker, target) && worker.allows(workload) &&
         has_room(worker, Verifier::memory_needed(workload));
}

void Job::start(JobRecord record, double now) {
  record_ = std::move(record);
  const double seconds = record_.settings.seconds;
  start_ = now - record_.used_seconds;
  deadline_ =
      seconds > 0 ? std::max(start_ + seconds, now + std::min(seconds, kResumeSeconds)) : HUGE_VAL;
  shares_ = Shares(record_, families_);
  probes_.clear();
  provisional_.clear();
  waiting_.clear();
  active_.clear();
  bytes_.clear();
  for (const Problem& probe : shares_.probes())
    probes_.push_back(Tuning::probe(probe, families_, now));
  for (size_t number = 0; number < record_.items.size(); ++number) {
    const JobItem& item = record_.items[number];
    if (item.ending == Ending::open) waiting_.push_back(number);
    bytes_.push_back(Verifier::memory_needed(item.workload));
    if (probes_.empty()) continue;
    const std::vector<Finalist> known =
        store_.finals.finalists({item.workload, item.target, record_.settings.cache});
    if (!known.empty()) shares_.note_time(number, known[0].time_us);
  }
  grace_ = std::max(0.0, kGraceSeconds - kSecondsPerResult * static_cast<double>(bytes_.size()) -
                             static_cast<double>(std::ranges::max(bytes_)) / kBytesFreedPerSecond);
  for (size_t item = 0; item < record_.items.size(); ++item) {
    if (record_.items[item].trials > 0) resume(item, now);
  }
}

std::shared_ptr<Tuning> Job::begin_next(const WorkerInfo& worker, double now, bool quickly) {
  if (cancelled_ || now >= deadline_) return nullptr;
  take_in_times(now);
  std::vector<size_t> fitting;
  std::ranges::copy_if(waiting_, std::back_inserter(fitting), [&](size_t item) {
    const JobItem& entry = record_.items[item];
    return can_serve(worker, entry.target) && worker.allows(entry.workload) &&
           has_room(worker, bytes_[item]);
  });
  return fitting.empty() ? nullptr : begin(shares_.heaviest(fitting), fitting, now, quickly);
}

std::shared_ptr<Tuning> Job::resume(size_t item, double now) {
  if (active_.contains(item)) return active_.at(item);
  if (std::ranges::count(waiting_, item) == 0) return nullptr;
  std::vector<size_t> alike;
  std::ranges::copy_if(waiting_, std::back_inserter(alike), [&](size_t other) {
    return record_.items[other].target == record_.items[item].target;
  });
  return begin(item, std::move(alike), now, false);
}

// It shares the time that is left with the others.
std::shared_ptr<Tuning> Job::begin(size_t item, std::vector<size_t> others, double now,
                                   bool quickly) {
  std::erase(others, item);
  const JobSettings& settings = record_.settings;
  const double left = deadline_ - now;
  double seconds = shares_.seconds_for(item, others, left);
  if (settings.seconds == 0 && settings.trials == 0 && settings.strategy != Strategy::exhaustive) {
    seconds = kSecondsWithoutBudget;
  }
  auto tuning = std::make_shared<Tuning>(
      record_, item, store_, families_,
      Budget(now, seconds, std::isinf(left) ? left : left - seconds), quickly);
  std::erase(waiting_, item);
  if (!std::isinf(left)) provisional_[item] = {std::move(others), left};
  return active_[item] = tuning;
}

void Job::take_in_times(double now) {
  std::erase_if(probes_, [&](const std::shared_ptr<Tuning>& probe) {
    probe->advance(now);
    if (probe->leader_us() > 0) shares_.note_probe(probe->problem(), probe->leader_us());
    return now >= deadline_ || probe->stage() == Tuning::Stage::done;
  });
  for (const auto& [item, tuning] : active_) {
    if (tuning->leader_us() == 0) continue;
    const auto share = provisional_.extract(item);
    if (!share) continue;
    shares_.note_time(item, tuning->leader_us());
    const double seconds = shares_.seconds_for(item, share.mapped().others, share.mapped().seconds);
    tuning->budget().resize(seconds, share.mapped().seconds - seconds);
  }
}

// Otherwise the job would wait for ever, for a larger board that may not exist.
void Job::refuse_oversized(const std::vector<WorkerInfo>& workers) {
  int64_t least = INT64_MAX;
  for (const WorkerInfo& worker : workers) {
    if (worker.memory_bytes > 0) least = std::min(least, worker.memory_bytes);
  }
  std::erase_if(waiting_, [&](size_t item) {
    if (bytes_[item] <= least) return false;
    JobItem& entry = record_.items[item];
    int64_t most = 0;
    for (const WorkerInfo& worker : workers) {
      if (!can_serve(worker, entry.target) || !worker.allows(entry.workload)) continue;
      if (has_room(worker, bytes_[item])) return false;
      most = std::max(most, worker.memory_bytes);
    }
    if (most == 0) return false;
    entry.failure = fmt::format(
        "verifying this workload takes {} MiB of memory, but no worker of {} has more than {} MiB",
        bytes_[item] >> 20, entry.target.name(), most >> 20);
    entry.ending = Ending::settled;
    settled_.push_back(item);
    return true;
  });
}

void Job::advance(const std::vector<WorkerInfo>& workers, double now, const Promote& promote) {
  if (ended() || !is_placed()) return;
  record_.used_seconds = now - start_;
  if (now >= patient_until_) refuse_oversized(workers);
  take_in_times(now);
  const bool over = now >= deadline_;
  const bool out_of_grace = seconds_available(now) <= 0;
  for (auto entry = active_.begin(); entry != active_.end();) {
    Tuning& tuning = *entry->second;
    tuning.advance(now);
    // Even the shortest budget should give a result, so a first trial may use the grace too.
    if (over && (cancelled_ || !tuning.leader().empty())) tuning.end_search();
    record_.items[entry->first].trials = tuning.trials();
    const bool given_up =
        out_of_grace || (over && !any_serves(workers, record_.items[entry->first]));
    if (tuning.stage() == Tuning::Stage::done || given_up) {
      settle(entry->first, tuning, tuning.confirmed() || fall_back_on_leader(tuning, promote));
      entry = active_.erase(entry);
    } else {
      ++entry;
    }
  }
  if (!active_.empty() || (!waiting_.empty() && !over)) {
    record_.message = activity(workers);
    return;
  }
  const auto failed = std::count_if(record_.items.begin(), record_.items.end(),
                                    [](const JobItem& item) { return !item.failure.empty(); });
  if (cancelled_) return end(JobState::cancelled, "cancelled");
  const size_t items = record_.items.size();
  const auto faulted = std::ranges::count_if(record_.items, [](const JobItem& item) {
    return item.failure.find(kMachineFault) != std::string::npos;
  });
  if (faulted > 0) {
    return end(JobState::failed,
               fmt::format("a worker's machine failed for {} of {} workloads; no best was dropped "
                           "for that, and the next job tries those kernels again",
                           faulted, items));
  }
  if (failed > 0) {
    return end(JobState::failed,
               fmt::format("no candidate passed for {} of {} workloads", failed, items));
  }
  const size_t confirmed = std::ranges::count(record_.items, Ending::confirmed, &JobItem::ending);
  if (confirmed == items) return end(JobState::done, "");
  end(confirmed > 0 ? JobState::done : JobState::failed,
      fmt::format("the time ran out with {} of {} workloads tuned", confirmed, items));
}

void Job::settle(size_t item, const Tuning& tuning, bool has_best) {
  JobItem& entry = record_.items[item];
  entry.trials = tuning.trials();
  entry.ending = has_best ? Ending::confirmed : Ending::settled;
  settled_.push_back(item);
  if (tuning.confirmed()) {
    entry.note = tuning.note();
  } else if (tuning.stage() != Tuning::Stage::done && !tuning.leader().empty()) {
    entry.note = "the job ended before its finals; its fastest trial is " + tuning.leader();
  } else {
    entry.failure = tuning.failure();
    if (entry.failure.empty()) entry.note = kNeverTried;
  }
  if (std::string fault = tuning.fault(); !fault.empty()) entry.failure = std::move(fault);
}

// A best that is stored already has been raced, and so stays.
bool Job::fall_back_on_leader(const Tuning& tuning, const Promote& promote) const {
  std::optional<Finalist> leader = tuning.unraced_leader(store_);
  if (!leader) return false;
  const Problem& problem = tuning.problem();
  std::vector<Finalist> finalists = store_.finals.finalists(problem);
  std::erase_if(finalists, [&](const Finalist& each) {
    return each.doubt == Doubt::unraced && each.candidate.family == leader->candidate.family &&
           each.error >= leader->error;
  });
  const double max_error = record_.settings.max_error_for(problem.workload);
  if (std::ranges::any_of(finalists, [&](const Finalist& each) {
        return each.program == leader->program ||
               (each.doubt != Doubt::unraced && each.error <= max_error &&
                allows(record_.settings.family, each.candidate.family, problem, families_));
      }))
    return true;
  finalists.insert(std::ranges::find_if(finalists,
                                        [&](const Finalist& each) {
                                          return each.doubt == Doubt::unraced &&
                                                 each.time_us > leader->time_us;
                                        }),
                   std::move(*leader));
  promote(problem, finalists);
  return true;
}

void Job::end(JobState state, const std::string& message) {
  for (const auto& [item, tuning] : active_) settle(item, *tuning, tuning->confirmed());
  for (const size_t item : waiting_) record_.items[item].note = kNeverTried;
  probes_.clear();
  active_.clear();
  waiting_.clear();
  record_.state = state;
  record_.message = message;
  record_.finished_ms = unix_milliseconds();
}

bool Job::is_served_by(const WorkerInfo& worker) const {
  const auto serves = [&](size_t item) { return can_serve(worker, record_.items[item].target); };
  return std::ranges::any_of(active_, [&](const auto& entry) { return serves(entry.first); }) ||
         (!waiting_.empty() && serves(waiting_.front()));
}

void Job::refund_wait(const WorkerInfo& worker, const std::vector<WorkerInfo>& workers,
                      double seconds) {
  if (cancelled_ || !is_served_by(worker)) return;
  const auto servers =
      std::ranges::count_if(workers, [&](const WorkerInfo& each) { return is_served_by(each); });
  const double lost = seconds / std::max(1.0, static_cast<double>(servers));
  start_ += lost;
  deadline_ += lost;
  for (const auto& [item, tuning] : active_) tuning->budget().refund(lost);
}

void Job::await_return(double now) { patient_until_ = now + kReturnSeconds; }

void Job::cancel(double now) {
  if (ended() || cancelled_) return;
  cancelled_ = true;
  deadline_ = std::min(deadline_, now);
  if (!is_placed()) end(JobState::cancelled, "cancelled");
}

void Job::fail(const std::string& reason) {
  if (!ended()) end(JobState::failed, printable(reason, 4000));
}

double Job::seconds_available(double now) const {
  return deadline_ + (cancelled_ ? kCancelGraceSeconds : grace_) - now;
}

std::string Job::activity(const std::vector<WorkerInfo>& workers) const {
  const size_t item = active_.empty() ? waiting_.front() : active_.begin()->first;
  const JobItem& entry = record_.items[item];
  if (!any_serves(workers, entry)) {
    return kWaiting + entry.target.name() +
           (entry.workload.custom() != nullptr ? ", started with --allow-custom" : "");
  }
  const bool searching = active_.empty() || active_.at(item)->stage() == Tuning::Stage::searching;
  return (searching ? "" : "finals of ") + to_text(entry.workload);
}

JobStatus Job::status(double now) const {
  JobStatus status{.record = record_, .progress = 1, .seconds_left = 0};
  if (ended()) return status;
  if (!is_placed()) return {record_};
  auto done = static_cast<double>(record_.items.size() - waiting_.size() - active_.size());
  for (const auto& [item, tuning] : active_) done += tuning->progress(now);
  done /= static_cast<double>(record_.items.size());

  const double elapsed = now - start_;
  const bool by_clock_alone =
      record_.settings.seconds > 0 && record_.settings.trials == 0 && !record_.settings.early_stop;
  double left = std::max(0.0, deadline_ - now);
  if (!by_clock_alone && done > 0) left = std::min(left, elapsed * (1 - done) / done);
  const bool is_stalled = record_.message.starts_with(kWaiting) && std::isinf(deadline_);
  status.seconds_left = std::isfinite(left) && !is_stalled ? left : -1;
  status.progress = elapsed > 0 ? elapsed / (elapsed + left) : 0;
  return status;
}

}  // namespace hone
