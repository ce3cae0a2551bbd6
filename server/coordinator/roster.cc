#include "server/coordinator/roster.h"

#include <algorithm>
#include <set>

#include "base/log.h"

namespace hone {

bool builds_for(const WorkerInfo& builder, const WorkerInfo& worker, const Workload& workload) {
  return builder.id != worker.id && builder.fault.empty() && builder.allows(workload) &&
         std::ranges::count(builder.builds_for, worker.architecture) > 0 &&
         std::ranges::count(builder.program_versions, kProgramVersion) > 0;
}

bool Roster::note_call(const WorkerInfo& info, double now, size_t most) {
  if (workers_.size() >= most && !workers_.contains(info.id))
    fail(ErrorKind::exhausted, "the server has its limit of {} workers", most);
  AttachedWorker& worker = workers_[info.id];
  worker.last_seen = now;
  if (worker.info == info) return false;
  if (worker.info.id.empty()) {
    log_event("worker_attached", "worker {worker} attached: {targets}",
              {{"worker", info.name}, {"targets", describe(info.targets)}, {"token", info.token}});
  }
  worker.info = info;
  worker.device = info.targets.empty() ? "" : info.targets[0].with_threads(1).name();
  return true;
}

void Roster::refresh() {
  available_.clear();
  offers_.clear();
  std::set<std::tuple<std::string, std::string, std::string, int, bool, BackendId>> seen;
  for (const auto& [id, worker] : workers_) {
    if (worker.info.id.empty() || !obstacle(worker.info).empty()) continue;
    available_.push_back(worker.info);
    for (const Target& target : worker.info.targets) {
      if (seen.emplace(target.model, target.core, target.isa, target.threads, target.emulated,
                       target.backend)
              .second)
        offers_.push_back(target);
    }
  }
}

bool Roster::has_builder(const WorkerInfo& worker, const Workload& workload) const {
  return std::ranges::any_of(
      workers_, [&](const auto& each) { return builds_for(each.second.info, worker, workload); });
}

std::string Roster::obstacle(const WorkerInfo& worker) const {
  if (!worker.fault.empty() || worker.compiling != Compiling::elsewhere || has_builder(worker))
    return worker.fault;
  return fmt::format(
      "it does not compile, and no worker builds for {0}; start one where {0}-linux-gnu-g++ is",
      name(worker.architecture));
}

std::string Roster::obstacle(const TargetChoice& choice) const {
  if (!matching_targets(choice, offers_).empty()) return "";
  for (const auto& [id, worker] : workers_) {
    if (!matching_targets(choice, worker.info.targets).empty()) {
      return fmt::format("the worker {} has {}, but {}", worker.info.name, describe(choice),
                         obstacle(worker.info));
    }
  }
  return "";
}

}  // namespace hone
