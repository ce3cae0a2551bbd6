// The small file that libhone reads: finalists and their code, and no jobs or trials. Its format,
// in snapshot.sql, is apart from the database's, so that a migration there strands no deployment.
#pragma once

#include <mutex>
#include <optional>

#include "base/files.h"
#include "schema/answer.h"
#include "schema/bests.h"
#include "store/sqlite.h"

namespace hone {

// The oldest reader that can use a file. Additions do not raise it.
constexpr int64_t kSnapshotFormat = 1;

// An empty list lets all through.
struct SnapshotFilter {
  std::vector<TargetChoice> targets;
  std::vector<Workload> workloads;
};

// Makes a file that does not exist yet. Rejects a choice of targets that nothing is tuned for.
void write_snapshot(const Bests& bests, const SnapshotFilter& filter, const Path& path);
// The keys are the Programs' ids.
void add_binaries(const Path& snapshot, const std::map<std::string, std::string>& binaries);

// It is thread-safe. It keeps reading the file that it opened, even when another is moved into its
// place.
class Snapshot : public Bests {
 public:
  // An empty one.
  Snapshot();
  explicit Snapshot(const Path& path);

  std::vector<Finalist> finalists(const Problem& problem) const override;
  // The finalists without their Programs, which take far longer to read.
  std::vector<Finalist> figures(const Problem& problem) const;
  std::vector<Problem> tuned(const Workload& workload) const override;
  std::vector<Problem> tuned(const Target& target) const override;
  Workload defined(const Workload& workload) const override;
  std::vector<Workload> kernels_named(const std::string& name) const override;
  std::vector<Target> targets() const override;
  std::vector<PlanRecord> plans(const std::string& target, const std::string& key) const override;

  // Throws if it is there, but damaged.
  std::optional<std::string> binary(const Program& program) const;

 private:
  std::vector<Problem> tuned_where(std::string_view column, const std::string& value) const;

  mutable std::mutex mutex_;
  sql::Connection db_;
  std::string finalists_query_;
};

}  // namespace hone
