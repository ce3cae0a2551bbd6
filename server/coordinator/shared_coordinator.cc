#include "server/coordinator/shared_coordinator.h"

#include <chrono>

namespace hone {

SharedCoordinator::SharedCoordinator(Store store, CoordinatorOptions options)
    : store_(std::move(store)),
      flusher_(store_.defer_flushing()),
      coordinator_(store_, std::move(options)),
      offers_(std::make_shared<std::vector<Target>>()) {}

void SharedCoordinator::Access::offer_work() const {
  if (shared_.on_work_) shared_.on_work_();
}

void SharedCoordinator::Access::await_news(double seconds) {
  shared_.require_running();
  publish();
  shared_.news_.wait_for(lock_, std::chrono::duration<double>(seconds));
}

void SharedCoordinator::Access::stop() const {
  shared_.stopping_ = true;
  shared_.coordinator_.drain();
  offer_work();
  shared_.news_.notify_all();
}

void SharedCoordinator::Access::publish() const {
  const CoordinatorCounts& counts = shared_.coordinator_.counts();
  const bool ended =
      std::exchange(shared_.published_endings_, counts.ended_jobs) != counts.ended_jobs;
  const bool moved =
      std::exchange(shared_.published_roster_, counts.roster_changes) != counts.roster_changes;
  if (moved) {
    const std::lock_guard lock(shared_.offers_mutex_);
    shared_.offers_ = std::make_shared<std::vector<Target>>(shared_.coordinator_.offers());
  }
  if (ended || moved) shared_.news_.notify_all();
}

void SharedCoordinator::require_running() const {
  if (stopping_) fail(ErrorKind::unavailable, "the server is stopping");
}

std::shared_ptr<const std::vector<Target>> SharedCoordinator::offers() const {
  const std::lock_guard lock(offers_mutex_);
  return offers_;
}

}  // namespace hone
