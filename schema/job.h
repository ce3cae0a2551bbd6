// A Job is one request to tune: each of some workloads on each of some targets, within a budget.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "schema/answer.h"

namespace hone {

enum class Strategy { automatic, random, exhaustive };
constexpr auto names_of(Strategy) { return words("auto", "random", "exhaustive"); }

enum class JobState { running, done, failed, cancelled };
constexpr auto names_of(JobState) { return words("running", "done", "failed", "cancelled"); }

constexpr size_t kMaxJobItems = 4096;

// Each step doubles a job's share of a target.
constexpr int kMaxPriority = 5;

// The message of a running job that no server is running.
constexpr const char* kJobPaused = "it goes on when its hone-server runs again";

struct JobSettings {
  Cache cache = Cache::warm;
  std::optional<double> max_error;  // Without one, each output type has its default.
  std::string family;               // As a Query's.
  Strategy strategy = Strategy::automatic;
  uint64_t seed = 0;
  int64_t trials = 0;      // New ones for each workload; 0 for no limit.
  double seconds = 0;      // This limits the whole job, unless it is 0.
  bool early_stop = true;  // On a plateau, unless `trials` is set.
  int priority = 0;

  double max_error_for(const Workload& workload) const {
    return max_error.value_or(default_max_error(workload.out));
  }
};

struct JobRequest {
  std::vector<CountedWorkload> workloads;
  std::vector<TargetChoice> targets;
  JobSettings settings;
  std::string id;     // A second request with the same one, of the same owner, makes no second job.
  std::string owner;  // The name of the token that it came with, or empty.
  bool allow_unverified = false;  // A custom kernel may lack a reference.
  std::string name;               // Without one, the job is named after its workloads.
  bool brings_kernels = false;    // Its custom kernels came as definitions, and not as texts.
};

// This says whether an item is over, and if so whether its finals gave a best.
enum class Ending { open, settled, confirmed };
constexpr auto names_of(Ending) { return words("open", "settled", "confirmed"); }

// One workload on one target.
struct JobItem {
  Workload workload;
  int64_t count = 1;
  Target target;
  int64_t trials = 0;   // Search trials that this job has stored.
  std::string failure;  // Why no candidate passed, if none did.
  std::string note;     // Set if the job ended before this item's finals.
  Ending ending = Ending::open;
};

struct JobRecord {
  int64_t id = 0;
  JobSettings settings;
  std::vector<JobItem> items;
  JobState state = JobState::running;
  std::string message;  // This is what a running job is doing, or why an ended one did not succeed.
  int64_t created_ms = 0;
  int64_t finished_ms = 0;
  std::string owner;
  std::string request_id;
  double used_seconds = 0;     // Its time stands still while no server runs it.
  bool is_private = false;     // It was given to a server that `hone` started for itself.
  bool needs_watcher = false;  // It is cancelled if the client that watches it stays away.
  // Until a worker shows what its choices of targets mean, it has these in place of items.
  std::vector<CountedWorkload> unplaced;
  std::vector<TargetChoice> awaited;
  std::string name;  // It is for people, and need not be unique.
  // The name of a custom kernel means the source that the last such job brought.
  bool brings_kernels = false;

  int64_t trials() const {
    int64_t sum = 0;
    for (const JobItem& item : items) sum += item.trials;
    return sum;
  }
};

struct JobStatus {
  JobRecord record;
  double progress = 0;          // It runs from 0 to 1.
  double seconds_left = -1;     // An estimate; negative while there is none.
  std::vector<Answer> results;  // One for each item, once the job has ended.
};

// This is for a job that no server is running.
inline JobStatus stored_status(JobRecord record) {
  if (record.state != JobState::running) return {std::move(record), 1, 0};
  record.message = kJobPaused;
  return {std::move(record)};
}

}  // namespace hone
