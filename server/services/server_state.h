// What the gRPC services and the dashboard share.
#pragma once

#include "server/access/gate.h"
#include "server/access/keys.h"
#include "server/coordinator/shared_coordinator.h"
#include "server/services/metrics.h"
#include "server/services/readers.h"
#include "store/token_ledger.h"

namespace hone {

// This is what requests cost of a token's rate, where a query for one best costs 1.
constexpr double kListCost = 100;
constexpr double kSubmitCost = 200;
constexpr double kPageCost = 1000;
constexpr double kSnapshotCost = 20'000;

struct ServerState {
  ServerState(const Path& database, CoordinatorOptions options, KeyOptions key_options, double rate,
              bool is_insecure)
      : keys(database, std::move(key_options)),
        ledger(database),
        gate(rate, options.clock),
        readers(database, *options.families),
        shared(Store::open_for_writing(database), telling_readers(std::move(options))),
        insecure(is_insecure) {}

  // The newest come first. The running ones as they stand now.
  std::vector<JobStatus> jobs(int64_t before_id, int64_t limit) {
    std::vector<JobStatus> statuses;
    for (JobRecord& record : readers.store()->jobs.list(before_id, limit)) {
      statuses.push_back(record.state == JobState::running ? status(record.id)
                                                           : stored_status(std::move(record)));
    }
    return statuses;
  }
  JobStatus status(int64_t job) {
    if (const SharedCoordinator::Access coordinator(shared); coordinator->jobs().holds(job))
      return coordinator->jobs().status(job);
    return stored_status(readers.store()->jobs.at(job));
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
