// What the gRPC services and the dashboard share.
#pragma once

#include "schema/store/token_ledger.h"
#include "server/access/gate.h"
#include "server/access/keys.h"
#include "server/metrics.h"
#include "server/readers.h"
#include "server/shared_coordinator.h"

namespace hone {

// What requests cost of a token's rate, where a query for one best costs 1.
constexpr double kListCost = 100;
constexpr double kSubmitCost = 200;
constexpr double kPageCost = 1000;
constexpr double kSnapshotCost = 20'000;

struct House {
  House(const Path& database, CoordinatorOptions options, KeyOptions key_options, double rate,
        bool is_insecure)
      : keys(database, std::move(key_options)),
        ledger(database),
        gate(rate, options.clock),
        readers(database, *options.families),
        shared(Store::open_for_writing(database), telling_readers(std::move(options))),
        insecure(is_insecure) {}

  // Newest first. The running ones as they stand now.
  std::vector<JobStatus> jobs(int64_t before_id, int64_t limit) {
    std::vector<JobStatus> statuses;
    for (JobRecord& record : readers.store()->jobs(before_id, limit)) {
      statuses.push_back(record.state == JobState::running ? status(record.id)
                                                           : stored_status(std::move(record)));
    }
    return statuses;
  }
  JobStatus status(int64_t job) {
    if (const SharedCoordinator::Access coordinator(shared); coordinator->holds(job))
      return coordinator->status(job);
    return stored_status(readers.store()->job(job));
  }

  Keys keys;
  TokenLedger ledger;
  Gate gate;
  Metrics metrics;
  Readers readers;
  SharedCoordinator shared;
  bool insecure;  // Loopback TCP needs no token.

 private:
  CoordinatorOptions telling_readers(CoordinatorOptions options) {
    options.bests_changed = [this](const Workload& workload) { readers.forget(workload); };
    return options;
  }
};

}  // namespace hone
