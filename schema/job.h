// A Job is one request to tune: each of some workloads on each of some targets, within a budget.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "schema/trial.h"

namespace hone {

enum class Strategy { automatic, random, exhaustive };
constexpr auto names_of(Strategy) { return words("auto", "random", "exhaustive"); }

enum class JobState { running, done, failed, cancelled };
constexpr auto names_of(JobState) { return words("running", "done", "failed", "cancelled"); }

struct JobSettings {
  Cache cache = Cache::warm;
  double max_error = kDefaultMaxError;
  std::string family;  // Empty for all that serve a workload.
  Strategy strategy = Strategy::automatic;
  uint64_t seed = 0;
  int64_t trials = 0;  // New ones for each workload; 0 for no limit.
  double seconds = 0;  // For the whole job; 0 for no limit.
};

// One workload on one target.
struct JobItem {
  Workload workload;
  int64_t count = 1;
  Target target;
  int64_t trials = 0;   // Search trials that this job has stored.
  std::string failure;  // Why no candidate passed, if none did.
};

struct JobRecord {
  int64_t id = 0;
  JobSettings settings;
  std::vector<JobItem> items;
  JobState state = JobState::running;
  std::string message;  // What a running job is doing, or why an ended one did not succeed.
  int64_t created_ms = 0;
  int64_t finished_ms = 0;
};

}  // namespace hone
