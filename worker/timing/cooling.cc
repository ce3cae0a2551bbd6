#include "worker/timing/cooling.h"

#include "base/clock.h"
#include "base/log.h"
#include "worker/runner/runner.h"

namespace hone {
namespace {

// Thermal governors act no faster, and each look disturbs the caches.
constexpr double kLookSeconds = 0.05;
constexpr double kRestShare = 1.0 / 40;

}  // namespace

void Cooling::await(const KeepWaiting& keep_waiting) {
  const bool was_throttled = throttled_;
  throttled_ = sensors_.is_throttled();
  given_up_ &= throttled_;
  if (given_up_ || (!throttled_ && !was_throttled)) return;
  log_event("throttling", "the chip is throttling; waiting for it to cool");
  const double start = steady_seconds();
  for (double last_hot = start;
       steady_seconds() < last_hot + kRestShare * patience_seconds_ || throttled_;) {
    if (!keep_waiting()) throw Recalled();
    sleep_seconds(kLookSeconds);
    throttled_ = sensors_.is_throttled();
    if (throttled_) last_hot = steady_seconds();
    given_up_ = last_hot > start + patience_seconds_;
    if (given_up_)
      return log_event("still_throttling",
                       "it does not recover, so its trials are marked as throttled");
  }
}

void Cooling::watch() {
  if (throttled_ || steady_seconds() < last_look_ + kLookSeconds) return;
  throttled_ = sensors_.is_throttled();
  last_look_ = steady_seconds();
}

Conditions Cooling::conditions() {
  Conditions conditions = sensors_.conditions();
  conditions.throttled = throttled_ = throttled_ || sensors_.is_throttled();
  return conditions;
}

}  // namespace hone
