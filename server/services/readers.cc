#include "server/services/readers.h"

#include "kernels/lookup/lookup.h"
#include "schema/workload_text.h"

namespace hone {
namespace {

constexpr size_t kMostIdle = 8;
constexpr size_t kMostRemembered = 30'000;  // Each takes about 3 KB.

}  // namespace

std::shared_ptr<const Store> Readers::store() {
  std::unique_ptr<Store> store;
  if (const std::lock_guard lock(mutex_); !idle_.empty()) {
    store = std::move(idle_.back());
    idle_.pop_back();
  }
  if (!store) store = std::make_unique<Store>(Store::open_for_reading(database_));
  return {store.release(), [this](Store* used) {
            std::unique_ptr<Store> owned(used);
            const std::lock_guard lock(mutex_);
            if (idle_.size() < kMostIdle) idle_.push_back(std::move(owned));
          }};
}

Readers::Variant Readers::variant_of(const Query& query) {
  return {query.problem.target.name(), query.problem.cache, query.max_error, query.family};
}

std::shared_ptr<const Answer> Readers::remembered(const Query& query) {
  const std::string text = to_text(query.problem.workload);
  const Variant variant = variant_of(query);
  const std::lock_guard lock(mutex_);
  const auto known = answers_.find(text);
  return known != answers_.end() && known->second.contains(variant) ? known->second.at(variant)
                                                                    : nullptr;
}

std::shared_ptr<const Answer> Readers::best(const Query& query) {
  if (std::shared_ptr<const Answer> known = remembered(query)) return known;
  std::unique_lock lock(mutex_);
  const uint64_t changes = changes_;
  lock.unlock();
  Query brief = query;
  brief.with_program = false;
  auto answer = std::make_shared<Answer>(look_up(store()->finals, brief, families_));
  lock.lock();
  if (answer->match != Match::exact || changes != changes_) return answer;
  if (++remembered_ > kMostRemembered) {
    answers_.clear();
    remembered_ = 1;
  }
  return answers_[to_text(query.problem.workload)][variant_of(query)] = answer;
}

std::vector<Target> Readers::remembered_targets() {
  std::unique_lock lock(mutex_);
  if (targets_) return *targets_;
  const uint64_t changes = changes_;
  lock.unlock();
  std::vector<Target> targets = stored_targets(store()->finals);
  lock.lock();
  if (changes == changes_) targets_ = targets;
  return targets;
}

void Readers::forget(const Workload& workload) {
  const std::lock_guard lock(mutex_);
  answers_.erase(to_text(workload));
  targets_.reset();
  ++changes_;
}

void Readers::forget_all() {
  const std::lock_guard lock(mutex_);
  answers_.clear();
  remembered_ = 0;
  targets_.reset();
  ++changes_;
}

void Readers::close() {
  const std::lock_guard lock(mutex_);
  idle_.clear();
}

}  // namespace hone
