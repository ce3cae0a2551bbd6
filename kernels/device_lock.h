// Makes Hone's processes on one host take turns on its cores and GPUs, whichever user or server
// they belong to: any number may build, or one may time.
//
// Each processor is a byte of one file, so workers that were given different cores never meet. A
// second range of bytes is a turnstile that every taker passes through and a waiting one blocks,
// or else a stream of builders could keep a timer out for ever.
#pragma once

#include <vector>

#include "base/files.h"
#include "base/process.h"
#include "kernels/runtime.h"

namespace hone {

class DeviceLock {
 public:
  static constexpr const char* kFile = "/tmp/hone-cores.lock";
  enum class Use { building, timing };

  // Holds nothing until `acquire`, and lets go on destruction.
  // It is for this process's cores, or on a board for the whole chip.
  explicit DeviceLock(const Path& file = kFile);
  static DeviceLock for_device(const Device& device);

  // False if `keep_waiting` gave up.
  bool acquire(Use use, const KeepWaiting& keep_waiting);

 private:
  bool lock_all(int64_t offset, short type, const KeepWaiting& keep_waiting) const;

  Descriptor file_;
  std::vector<int> processors_;
};

}  // namespace hone
