// What follows from a CUDA target's `isa`, such as "sm_90".
#pragma once

#include <cstdint>
#include <string>

#include "base/error.h"
#include "base/text.h"

namespace hone::cuda {

// Code for Hopper's own instructions is built for this, and runs on sm_90 alone.
constexpr const char* kHopperOnly = "sm_90a";

// 90 for "sm_90".
inline int64_t capability_of(const std::string& isa) {
  if (isa == kHopperOnly) return 90;
  const int64_t number = isa.starts_with("sm_") ? parse_integer(isa.substr(3)).value_or(0) : 0;
  if (number < 10) reject("isa={} is no CUDA architecture, such as sm_90", printable(isa));
  return number;
}

// The most that one block can have. The runtime holds a kernel to the device's own figure.
inline int64_t shared_bytes_of(int64_t capability) {
  if (capability < 70) return 48 << 10;
  if (capability < 80) return 64 << 10;
  if (capability == 80 || capability == 87) return 163 << 10;
  return (capability == 90 || capability / 10 == 10 ? 227 : 99) << 10;
}

}  // namespace hone::cuda
