// A worker that speaks the protocol and makes its results up, at any pace.
#pragma once

#include <atomic>
#include <mutex>
#include <thread>
#include <vector>

#include "schema/address.h"
#include "schema/target.h"

namespace hone::bench {

// No real worker has it.
Target made_up_target();

class MadeUpFleet {
 public:
  // Each has a connection of its own.
  MadeUpFleet(const Endpoint& server, int workers, double trial_seconds);
  MadeUpFleet(const MadeUpFleet&) = delete;
  MadeUpFleet& operator=(const MadeUpFleet&) = delete;
  ~MadeUpFleet() { stop(); }

  void set_trial_seconds(double seconds) { trial_seconds_ = seconds; }
  void stop();

  // Each result has a serial number, as its clock's frequency. These are of those that the server
  // said it had stored.
  std::vector<int64_t> acknowledged() const;

 private:
  void work(const Endpoint& server);

  std::atomic<double> trial_seconds_;
  std::atomic<bool> stopping_ = false;
  mutable std::mutex mutex_;
  std::vector<int64_t> acknowledged_;
  std::vector<std::thread> threads_;
};

}  // namespace hone::bench
