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

Readers::Key Readers::key_of(const Query& query) {
  return {to_text(query.problem.workload),
          {query.problem.target.name(), query.problem.cache, query.max_error, query.family}};
}

std::shared_ptr<const Answer> Readers::remembered(const Key& key) {
  const auto& [text, variant] = key;
  const std::lock_guard lock(mutex_);
  const auto known = answers_.find(text);
  return known != answers_.end() && known->second.contains(variant) ? known->second.at(variant)
                                                                    : nullptr;
}

std::shared_ptr<const Answer> Readers::best(const Query& query) {
  const Key key = key_of(query);
  if (std::shared_ptr<const Answer> known = remembered(key)) return known;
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
  return answers_[key.first][key.second] = answer;
}

std::shared_ptr<const std::vector<Target>> Readers::remembered_targets() {
  std::unique_lock lock(mutex_);
  if (are_targets_current_) return targets_;
  const uint64_t changes = changes_;
  lock.unlock();
  std::vector<Target> targets = stored_targets(store()->finals);
  lock.lock();
  if (!targets_ || *targets_ != targets)
    targets_ = std::make_shared<std::vector<Target>>(std::move(targets));
  are_targets_current_ = changes == changes_;
  return targets_;
}

void Readers::forget(const Workload& workload) {
  const std::lock_guard lock(mutex_);
  answers_.erase(to_text(workload));
  are_targets_current_ = false;
  ++changes_;
}

void Readers::forget_all() {
  const std::lock_guard lock(mutex_);
  answers_.clear();
  remembered_ = 0;
  are_targets_current_ = false;
  ++changes_;
}

void Readers::close() {
  const std::lock_guard lock(mutex_);
  idle_.clear();
}

}  // namespace hone
