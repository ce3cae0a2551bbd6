// Compiling and running in a command would spoil the timings of a job on the same cores.
#pragma once

#include "base/signals.h"
#include "kernels/runtime/device_lock.h"

namespace hone {

// Waits until nothing is being timed, or for timing until nothing runs. From here on there are
// compilers and scratch folders that Ctrl-C must not leave behind, so it is caught.
inline DeviceLock lock_device(const Device& device, DeviceLock::Use use) {
  catch_stop_signals();
  DeviceLock lock = DeviceLock::for_device(device);
  lock.acquire(use, [] { return !stop_requested(); });
  throw_if_stopped();
  return lock;
}

inline DeviceLock lock_cores() { return lock_device({}, DeviceLock::Use::building); }

}  // namespace hone
