#include "server/coordinator/remote_builds.h"

#include <algorithm>

namespace hone {

std::optional<Lease> RemoteBuilds::lend(const WorkerInfo& builder) {
  for (const auto& [worker, held] : leases_.all()) {
    const ActiveLease& active = held;
    if (!active.unsent || !active.unsent->binaries.empty() ||
        !builds_for(builder, roster_.workers().at(worker).info,
                    active.tuning->problem().workload) ||
        std::ranges::any_of(building_, [&](const auto& each) { return each.second == active.id; }))
      continue;
    Lease lease = *active.unsent;
    lease.build_only = true;
    building_[builder.id] = lease.id;
    return lease;
  }
  return std::nullopt;
}

const AttachedWorker* RemoteBuilds::measurer_for(const std::string& builder) const {
  const uint64_t lease = lease_of(builder);
  if (lease == 0) return nullptr;
  for (const auto& [worker, active] : leases_.all()) {
    if (active.id == lease && active.unsent) return &roster_.workers().at(worker);
  }
  return nullptr;
}

void RemoteBuilds::accept(const WorkerInfo& builder, const Binaries& binaries) {
  const AttachedWorker* measurer = measurer_for(builder.id);
  release(builder.id);
  if (measurer == nullptr) return;
  ActiveLease& active = *leases_.held_by(measurer->info.id);
  active.provenance.builder = builder.name;
  active.provenance.builder_token = builder.token;
  std::optional<Lease>& lease = active.unsent;
  for (const Program* program : lease->programs()) {
    const std::string id = program->id();
    const auto built = binaries.find(id);
    lease->binaries[id] =
        built != binaries.end()
            ? built->second
            : Binary{.failure = failure(Status::compile_error, builder.name + " left it out")};
  }
}

void RemoteBuilds::lose(const std::string& builder) {
  const AttachedWorker* measurer = measurer_for(builder);
  release(builder);
  if (measurer == nullptr) return;
  leases_.held_by(measurer->info.id)->unsent.reset();
  leases_.take_back(measurer->info.id, true);
}

}  // namespace hone
