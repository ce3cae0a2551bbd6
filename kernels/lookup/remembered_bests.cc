#include "kernels/lookup/remembered_bests.h"

#include "schema/workload_text.h"

namespace hone {

std::vector<Finalist> RememberedBests::finalists(const Problem& problem) const {
  constexpr size_t kMostProblems = 500;  // Their code is large.
  const std::string key = to_text(problem.workload) + problem.target.name() + name(problem.cache);
  const std::lock_guard lock(mutex_);
  if (finalists_.contains(key)) return finalists_.at(key);
  std::vector<Finalist> finalists = bests_.finalists(problem);
  if (finalists_.size() >= kMostProblems) finalists_.clear();
  if (!finalists.empty()) finalists_[key] = finalists;
  return finalists;
}

std::vector<Problem> RememberedBests::tuned(const Workload& workload) const {
  const std::lock_guard lock(mutex_);
  return bests_.tuned(workload);
}

std::vector<Problem> RememberedBests::tuned(const Target& target) const {
  const std::lock_guard lock(mutex_);
  if (!on_targets_.contains(target.name())) on_targets_[target.name()] = bests_.tuned(target);
  return on_targets_.at(target.name());
}

Workload RememberedBests::defined(const Workload& workload) const {
  const std::lock_guard lock(mutex_);
  return bests_.defined(workload);
}

std::vector<Workload> RememberedBests::kernels_named(const std::string& name) const {
  const std::lock_guard lock(mutex_);
  return bests_.kernels_named(name);
}

std::vector<Target> RememberedBests::targets() const {
  const std::lock_guard lock(mutex_);
  return bests_.targets();
}

}  // namespace hone
