// Leases that one worker compiles for another. The measurer's lease is opened as usual and held
// back, a builder gets a copy of it, and it goes out once it has all its binaries.
#include <algorithm>

#include "server/coordinator.h"

namespace hone {
namespace {

bool builds_for(const WorkerInfo& builder, const WorkerInfo& worker, const Workload& workload) {
  return builder.id != worker.id && builder.fault.empty() && builder.allows(workload) &&
         std::ranges::count(builder.builds_for, worker.architecture) > 0 &&
         std::ranges::count(builder.program_versions, kProgramVersion) > 0;
}

}  // namespace

bool Coordinator::has_builder(const WorkerInfo& worker, const Workload& workload) const {
  return std::ranges::any_of(
      workers_, [&](const auto& each) { return builds_for(each.second.info, worker, workload); });
}

Coordinator::Worker* Coordinator::waiting_for(uint64_t lease) {
  for (auto& [id, worker] : workers_) {
    if (worker.loan && worker.loan->id == lease && worker.loan->unsent) return &worker;
  }
  return nullptr;
}

std::optional<Lease> Coordinator::next_lease(Worker& worker) {
  const bool hindered = !hindrance(worker.info).empty();
  if (worker.loan && (hindered || !is_wanted(worker))) take_back(worker, false);
  if (hindered) return std::nullopt;
  if (!worker.loan) {
    // Builds go first, since they keep another machine waiting.
    if (std::optional<Lease> builds = lend_builds(worker)) return builds;
    std::optional<Lease> lease = lend(worker);
    if (!lease) return std::nullopt;
    worker.loan->unsent = std::move(lease);
  }
  Loan& loan = *worker.loan;
  const Binaries& binaries = loan.unsent->binaries;
  if (binaries.empty() && worker.info.compiling != Compiling::here &&
      has_builder(worker.info, loan.tuning->problem().workload))
    return std::nullopt;
  loan.toolchain = binaries.empty() ? worker.info.toolchain : binaries.begin()->second.toolchain;
  guarded(loan.job, [&] { store_loan(worker); });
  return std::exchange(loan.unsent, std::nullopt);
}

std::optional<Lease> Coordinator::lend_builds(Worker& builder) {
  for (const auto& [id, worker] : workers_) {
    const std::optional<Loan>& loan = worker.loan;
    if (!loan || !loan->unsent || !loan->unsent->binaries.empty() ||
        !builds_for(builder.info, worker.info, loan->tuning->problem().workload) ||
        std::ranges::any_of(workers_,
                            [&](auto& each) { return each.second.building == loan->id; })) {
      continue;
    }
    Lease lease = *loan->unsent;
    lease.build_only = true;
    builder.building = lease.id;
    return lease;
  }
  return std::nullopt;
}

// Compiling can take a machine down too.
void Coordinator::lose_builds(const Worker& builder) {
  Worker* measurer = waiting_for(builder.building);
  if (measurer == nullptr) return;
  measurer->loan->unsent.reset();
  take_back(*measurer, true);
}

void Coordinator::accept_builds(Worker& builder, const Binaries& binaries) {
  Worker* measurer = waiting_for(std::exchange(builder.building, 0));
  if (measurer == nullptr) return;
  std::optional<Loan>& loan = measurer->loan;
  loan->witness.builder = builder.info.name;
  loan->witness.builder_token = builder.info.token;
  std::optional<Lease>& lease = loan->unsent;
  for (const Program* program : lease->programs()) {
    const std::string id = program->id();
    const auto built = binaries.find(id);
    lease->binaries[id] =
        built != binaries.end()
            ? built->second
            : Binary{.failure = failure(Status::compile_error, builder.info.name + " left it out")};
  }
}

}  // namespace hone
