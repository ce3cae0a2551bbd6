// The coordinator and its store behind one mutex, for gRPC's threads, with a way to wait for
// change.
#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>

#include "server/coordinator.h"

namespace hone {

class SharedCoordinator {
 public:
  SharedCoordinator(Store store, CoordinatorOptions options)
      : store_(std::move(store)), coordinator_(store_, std::move(options)) {}

  // Exclusive access for as long as it lives. Keep network writes outside it.
  class Access {
   public:
    explicit Access(SharedCoordinator& shared) : shared_(shared), lock_(shared.mutex_) {}

    Coordinator* operator->() const { return &shared_.coordinator_; }
    Store& store() const { return shared_.store_; }

    // Wakes those that wait. Call it after a change that may give a worker work or end a job.
    void notify() const { shared_.changed_.notify_all(); }

    // Lets others in until one notifies, or for `seconds`. Throws once the server is stopping.
    void wait(double seconds) {
      require_running();
      shared_.changed_.wait_for(lock_, std::chrono::duration<double>(seconds));
    }

    bool stopping() const { return shared_.stopping_; }
    void require_running() const {
      if (stopping()) fail(ErrorKind::unavailable, "the server is stopping");
    }
    // Ends the running jobs, and refuses new ones.
    void stop() const {
      shared_.stopping_ = true;
      shared_.coordinator_.fail_all(kServerStopped);
      notify();
    }

   private:
    SharedCoordinator& shared_;
    std::unique_lock<std::mutex> lock_;
  };

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  bool stopping_ = false;
  Store store_;
  Coordinator coordinator_;
};

}  // namespace hone
