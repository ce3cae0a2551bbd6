// The stored finals, and the finalists that lookup serves.
#pragma once

#include "schema/answer.h"
#include "schema/bests.h"
#include "store/database.h"
#include "store/plans.h"

namespace hone {

class FinalsTable : public Bests {
 public:
  explicit FinalsTable(Database& db) : db_(&db) {}

  // Stores the trials of one finals and makes `finalists`, best first, the problem's only ones.
  void add(const Problem& problem, const std::vector<Trial>& trials,
           const std::vector<Finalist>& finalists);

  std::vector<Finalist> finalists(const Problem& problem) const override;
  std::vector<Problem> tuned(const Workload& workload) const override;
  std::vector<Problem> tuned(const Target& target) const override;
  Workload defined(const Workload& workload) const override { return db_->defined(workload); }
  std::vector<Workload> kernels_named(const std::string& name) const override;
  // Lists the targets that jobs have named.
  std::vector<Target> targets() const override;
  std::vector<PlanRecord> plans(const std::string& target, const std::string& key) const override {
    return read_plans(db_->connection, target, key);
  }

  // Lists the workloads with finalists in the order of their texts, from behind the text `after`.
  std::vector<Workload> tuned_workloads(const std::string& after, int64_t limit) const;
  // Finds the winners whose workload, target, cache mode and family have all of `words` between
  // them. The newest come first, and none has its Program.
  std::vector<Answer> search(const std::vector<std::string>& words, int64_t limit) const;

 private:
  Database* db_;
};

}  // namespace hone
