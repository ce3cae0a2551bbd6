// Makes Hone's processes on one host share its cores and GPUs in order, whichever user or server
// they belong to: any number may build, or one may time.
//
// A plain file lock cannot be taken from a process that was stopped, and does not say who has it.
// So the takers queue in one file, by Lamport's bakery algorithm. Each writes a claim there, which
// counts while its slot is locked and its heartbeat goes on, and waits for the earlier claims on
// the same processors.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "base/files.h"
#include "base/process.h"
#include "kernels/runtime/device.h"

namespace hone {

// Hears of each stretch of waiting for a process of another team. `what` names the device and that
// process.
using WaitObserver = std::function<void(const std::string& what, double seconds)>;

class DeviceLock {
 public:
  static constexpr const char* kFile = "/tmp/hone-cores.lock";
  enum class Use { building, timing };

  // Holds nothing until `acquire`, and lets go on destruction.
  // It is for this process's cores, or on a board for the whole chip.
  explicit DeviceLock(Path file = kFile);
  static DeviceLock for_device(const Device& device);
  DeviceLock(DeviceLock&&) noexcept;
  ~DeviceLock();

  // The workers of one server are a team: while one waits for another, their jobs still advance.
  // Without this call, the process is a team of its own.
  static void join_team(const std::string& name);

  // The result is false if `keep_waiting` gave up.
  bool acquire(Use use, const KeepWaiting& keep_waiting, const WaitObserver& observer = {});
  void release();

 private:
  class Place;

  Path file_;
  std::vector<int> processors_;
  std::string gpu_;  // Its address, for a lock that is not on the processors.
  std::unique_ptr<Place> place_;
};

}  // namespace hone
