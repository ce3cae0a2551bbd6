// Keeps timings away from a chip that is throttling.
#pragma once

#include "base/process.h"
#include "worker/timing/sensors.h"

namespace hone {

class Cooling {
 public:
  Cooling() = default;
  // A throttled chip gets up to `patience_seconds` to recover, and then a fortieth of that to rest.
  explicit Cooling(Sensors sensors, double patience_seconds = 120)
      : sensors_(std::move(sensors)), patience_seconds_(patience_seconds) {}

  // Before a measurement. One that never recovers, say for a weak power supply, is not waited for
  // again until it has. Throws Recalled if `keep_waiting` gives up.
  void await(const KeepWaiting& keep_waiting);
  // Between its rounds.
  void watch();
  // Right after it.
  Conditions conditions();
  // Tells whether another try could give an unthrottled time.
  bool may_recover() const { return !given_up_; }

 private:
  Sensors sensors_;
  double patience_seconds_ = 0;
  double last_look_ = 0;
  bool throttled_ = false;  // It was so at some look since await().
  bool given_up_ = false;
};

}  // namespace hone
