// What the coordinator and a worker tell each other. The duties of each side are stated in
// schema/proto/hone/v1/worker.proto.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "schema/trial.h"

namespace hone {

// This is where a worker's CPU kernels are compiled.
enum class Compiling { here, rather_elsewhere, elsewhere };
constexpr auto names_of(Compiling) { return words("here", "auto", "elsewhere"); }

struct WorkerInfo {
  std::string id;    // Random, and new for each process.
  std::string name;  // People see this.
  std::vector<Target> targets;
  std::string toolchain;
  std::vector<int> program_versions;
  int parallel_builds = 1;
  std::string fault;         // Why the device failed its self-test. It then gets no work.
  int64_t memory_bytes = 0;  // It is 0 if that is not known.
  Architecture architecture = Architecture::x86_64;
  Compiling compiling = Compiling::here;
  std::vector<Architecture> builds_for;  // The workers that it can compile for.
  bool allows_custom = false;            // It builds and runs its users' own kernels.
  std::string token;  // The name of the one that it came with. Only the server sets it.

  bool allows(const Workload& workload) const {
    return allows_custom || workload.custom() == nullptr;
  }
  bool operator==(const WorkerInfo&) const = default;
};

struct WorkerStatus {
  WorkerInfo info;
  int64_t job = 0;        // It holds a lease of this job, or with 0 it is idle.
  Conditions conditions;  // These are from its last trial.
};

// Tells whether a search checks only one run of each candidate, and leaves the rest to the finals.
// For these, the full check takes longer than a search's timing.
inline bool is_checked_quickly(const Workload& workload) {
  constexpr int64_t kMostBytesFullyChecked = 1 << 20;
  return tensor_bytes(workload) > kMostBytesFullyChecked;
}

struct LeaseEntry {
  Program program;
  double max_error = kDefaultMaxError;
};

// This is what one worker has compiled for another.
struct Binary {
  std::string bytes;  // It is empty if the build failed.
  std::string toolchain;
  Outcome failure;
};
using Binaries = std::map<std::string, Binary>;  // The key is the Program's id.

// Programs of one workload, lent to one worker to measure.
struct Lease {
  uint64_t id = 0;
  Target target;
  Cache cache = Cache::warm;
  Phase phase = Phase::search;
  std::vector<LeaseEntry> entries;
  std::optional<Program> yardstick;  // In a search, interleaved with each entry.
  // Each entry of a search gets so long, or else all the finals together.
  double timing_seconds = 0;
  // This limits one step of one Program, from when it starts to run.
  double timeout_seconds = 0;
  bool build_only = false;  // They are for another worker, and go back as Binaries.
  Binaries binaries;        // These need no compiling.
  // An entry that takes so many times the yardstick's time gets no second round. 0 for no limit.
  double too_slow = 0;
  // If it is not empty, the entries are the kernels of this PlanRun, which has so much data.
  std::string plan_run;
  int64_t data_bytes = 0;

  // Gives the Program whose results the entries must match, or null.
  const Program* trusted() const {
    const bool has_one = !entries.empty() && !entries[0].program.trusted.empty();
    return has_one ? entries[0].program.trusted.data() : nullptr;
  }
  // The entries last, since the first of them needs the others.
  std::vector<const Program*> programs() const {
    std::vector<const Program*> all;
    if (trusted() != nullptr) all.push_back(trusted());
    if (yardstick) all.push_back(&*yardstick);
    for (const LeaseEntry& entry : entries) all.push_back(&entry.program);
    return all;
  }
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
  Binaries binaries;
  // It has waited so long since the last call, for a device that another process held.
  double waited_seconds = 0;
  // This names that device and its holder, or is empty if it has not waited.
  std::string waiting_for;
  // For a PlanRun, it asks for the data from here on, or else brings the result from here on.
  std::optional<int64_t> piece_at;
  std::string result_piece;
};

struct SyncReply {
  bool keep_lease = false;
  std::optional<Lease> lease;
  std::vector<size_t> stored;  // The entries of the request's reports that are now trials.
  std::string data_piece;
};

// An entry of a search's lease that has no report yet. It is stored, so that a worker's results
// still count after the server has restarted.
struct LentEntry {
  uint64_t lease = 0;
  size_t entry = 0;
  std::string worker;  // Its id.
  int64_t job = 0;
  size_t item = 0;
  Candidate candidate;
  std::string program_id;
  Provenance provenance;
  std::string toolchain;
};

}  // namespace hone
