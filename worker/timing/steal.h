// Steal time: what a hypervisor gave to other guests while this machine had work to do. No thread
// here sees that it waited.
#pragma once

#include <cstdint>
#include <string_view>

namespace hone {

// In ticks since the machine started, over all its processors.
struct ProcessorTime {
  int64_t worked = 0;
  int64_t stolen = 0;

  static ProcessorTime now();
  // Reads the text of /proc/stat.
  static ProcessorTime parse(std::string_view statistics);

  // Tells whether so much was stolen since `earlier` that times taken meanwhile say little.
  bool was_starved_since(const ProcessorTime& earlier) const;
};

}  // namespace hone
