// The stored trials, and the times of the workloads that measure a roofline.
#pragma once

#include <functional>

#include "schema/trial.h"
#include "store/database.h"

namespace hone {

// Empty fields match everything.
struct TrialFilter {
  std::optional<Workload> workload;
  std::string target;
  std::optional<Cache> cache;
  int64_t job = 0;
  int64_t after_id = 0;
  int64_t limit = 1000;
};

class TrialTable {
 public:
  explicit TrialTable(Database& db) : db_(&db) {}

  // That entry of the lease is then no longer lent.
  void add(const Trial& trial, uint64_t lease = 0, size_t entry = 0);
  // Lists the oldest first.
  std::vector<Trial> list(const TrialFilter& filter) const;
  // Visits them all, and reads them in pages of the filter's limit.
  void for_each(TrialFilter filter, const std::function<void(Trial&)>& visit) const;

  void set_probe(const Trial& trial);
  std::vector<std::pair<Workload, double>> probes(const Target& target, Cache cache) const;

 private:
  Database* db_;
};

}  // namespace hone
