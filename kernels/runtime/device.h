// The devices of this machine, as every back end describes them.
#pragma once

#include <string>
#include <vector>

#include "base/error.h"
#include "schema/target.h"

namespace hone {

struct Device {
  BackendId backend = kHostBackend;
  int number = 0;               // It counts among those of its back end.
  std::vector<int> processors;  // A CPU's kernels are pinned to these, if there are any.
  // Only a GPU with memory and cooling of its own has an address.
  std::string address;
};

// The device is in no state to go on. Only a new process can use it again.
class DeviceFault : public Error {
 public:
  explicit DeviceFault(const std::string& message) : Error(ErrorKind::failed, message) {}
};

struct FoundDevice {
  Device device;
  std::vector<Target> targets;  // The widest ISA comes first.
  std::string driver;
  bool is_on_board = false;  // Its chip's cores and GPU all share their memory and their heat.
};

}  // namespace hone
