// What the coordinator and a worker tell each other. The duties of each side are stated in
// schema/proto/hone/v1/worker.proto.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "schema/trial.h"

namespace hone {

struct WorkerInfo {
  std::string id;    // Random, and new for each process.
  std::string name;  // For people.
  std::vector<Target> targets;
  std::string toolchain;
  std::vector<int> program_versions;
  int parallel_builds = 1;
};

struct WorkerStatus {
  WorkerInfo info;
  int64_t job = 0;  // That it holds a lease of; 0 when it is idle.
};

struct LeaseEntry {
  Program program;
  double max_error = kDefaultMaxError;
};

// Programs of one workload, lent to one worker to measure.
struct Lease {
  uint64_t id = 0;
  Target target;
  Cache cache = Cache::warm;
  Phase phase = Phase::search;
  std::vector<LeaseEntry> entries;
  std::optional<Program> yardstick;  // In a search, timed in turns with each entry.
  double timing_seconds = 0;         // To spend on each entry of a search, or on all the finals.
  double timeout_seconds = 0;        // For one step of one Program, from when it starts to run.
};

struct Report {
  size_t entry = 0;
  Outcome outcome;
};

struct SyncRequest {
  WorkerInfo worker;
  uint64_t lease = 0;  // 0 asks for work.
  std::vector<Report> reports;
  bool leaving = false;
};

struct SyncReply {
  bool keep_lease = false;
  std::optional<Lease> lease;
};

}  // namespace hone
