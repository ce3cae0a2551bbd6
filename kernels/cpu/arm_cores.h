// What an Arm core's identity says of it.
#pragma once

#include <cstdint>
#include <string>

namespace hone::cpu {

// The fields of the main ID register.
struct ArmCore {
  unsigned implementer = 0;
  unsigned part = 0;
  unsigned variant = 0;

  // "cortex-a76", or the numbers of one that this release does not know.
  std::string name() const;
  // Linux before 4.15 may report neither the dot product nor the half arithmetic that comes with
  // it, though it lets programs use them.
  bool surely_has_dot_product() const;
  // The usual size, for a kernel that does not say.
  int64_t l2_bytes() const;
};

}  // namespace hone::cpu
