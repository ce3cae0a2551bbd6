// The least time that a device can take for a workload, by its arithmetic and by its memory.
#pragma once

#include <array>
#include <optional>

#include "kernels/space/family.h"

namespace hone {

// This is what a workload asks of a device.
struct Demand {
  // Under the family that needs the fewest products.
  static Demand of(const Workload& workload, const Target& target, const Families& families);

  double macs = 0;
  double bytes = 0;
};

// A Roofline is for one target, data type and cache mode.
class Roofline {
 public:
  // Workloads whose default kernels come close to each limit.
  static std::array<Workload, 2> probes(const Target& target, DataType dtype);

  // Takes in a kernel's time. Each limit is the highest rate seen.
  void note(const Demand& demand, double time_us);
  // Until a time is noted it assumes a usual core, which is good only for comparing workloads.
  double least_us(const Demand& demand) const;
  // These are 0 until a time is noted.
  double macs_per_us() const { return macs_per_us_; }
  double bytes_per_us() const { return bytes_per_us_; }

 private:
  double macs_per_us_ = 0;
  double bytes_per_us_ = 0;
};

// Says what share of the roofline's speed a kernel reaches, as in "87%". The result is empty if the
// kernel's own rate is the roof, which then says nothing of how much faster it could be.
std::optional<std::string> share_of_roof(double least_us, double time_us);

}  // namespace hone
