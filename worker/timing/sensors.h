// What /sys says of a device's clock and of its chip's heat.
#pragma once

#include <map>
#include <vector>

#include "kernels/runtime/tensors.h"

namespace hone {

class Sensors {
 public:
  // These suit a machine that says nothing.
  Sensors() = default;
  // These watch the cores in `processors`, or with `of_gpu` the chip's own GPU. A test makes up
  // `root`.
  Sensors(const Path& root, std::vector<int> processors, bool of_gpu);

  // Tells whether the kernel or the firmware is holding a clock of the chip down. A limit that was
  // there before this object is taken for the user's own.
  bool is_throttled();
  // All but `throttled`.
  Conditions conditions() const;

 private:
  std::vector<Path> zones_;
  std::vector<Path> coolers_;
  std::vector<Path> firmware_;
  std::map<Path, int64_t> ceilings_;  // The highest that each clock's limit has been.
  std::vector<Path> clocks_;
  bool of_gpu_ = false;
};

}  // namespace hone
