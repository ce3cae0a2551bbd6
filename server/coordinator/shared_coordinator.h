// The coordinator and its store behind one mutex, for gRPC's threads, with ways to wait for change.
#pragma once

#include <atomic>
#include <condition_variable>
#include <memory>
#include <mutex>

#include "server/coordinator/coordinator.h"

namespace hone {

class SharedCoordinator {
 public:
  SharedCoordinator(Store store, CoordinatorOptions options);

  // Exclusive access for as long as it lives. Keep network writes and flushes outside it.
  class Access {
   public:
    explicit Access(SharedCoordinator& shared) : shared_(shared), lock_(shared.mutex_) {}
    Access(const Access&) = delete;
    Access& operator=(const Access&) = delete;
    ~Access() { publish(); }

    Coordinator* operator->() const { return &shared_.coordinator_; }
    Store& store() const { return shared_.store_; }

    // Call it after a change that may give a worker work.
    void offer_work() const;
    // `listener` hears of each offer, and of the stop. It must not take an Access.
    void on_work(std::function<void()> listener) const { shared_.on_work_ = std::move(listener); }

    // Lets others in until a job ends or a worker comes or goes, but for at most `seconds`. It
    // throws once the server is stopping.
    void await_news(double seconds);

    // Refuses all that would wait, and new jobs.
    void stop() const;

   private:
    void publish() const;

    SharedCoordinator& shared_;
    std::unique_lock<std::mutex> lock_;
  };

  // The rest needs no Access.
  bool stopping() const { return stopping_; }
  void require_running() const;
  // Returns once all that was stored so far is on disk. Call it before telling anyone so.
  void flush() {
    if (flusher_) flusher_->flush();
  }
  std::shared_ptr<const std::vector<Target>> offers() const;

 private:
  std::mutex mutex_;
  std::function<void()> on_work_;
  std::condition_variable news_;
  std::atomic<bool> stopping_ = false;
  Store store_;
  std::unique_ptr<LogFlusher> flusher_;
  Coordinator coordinator_;

  int64_t published_endings_ = 0;
  int64_t published_roster_ = 0;
  mutable std::mutex offers_mutex_;
  std::shared_ptr<const std::vector<Target>> offers_;
};

}  // namespace hone
