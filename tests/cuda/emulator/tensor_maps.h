// The stand-in driver's tensor maps, which it holds to the limits in cuda.h, and the boxes that the
// copy engine takes by them.
#pragma once

#include <vector>

#include "tests/cuda/emulator/machine.h"

namespace hone::emulator {

// In shared memory, the lowest bits of the number of 128 bytes flip those of the number of 16.
inline unsigned swizzled(unsigned address, unsigned line_bytes) {
  return address ^ (address >> 7 & (line_bytes / 16 - 1)) << 4;
}

// Gives the bytes as they are to lie from the copy's target on.
std::vector<char> gather_box(const TensorCopy& copy);

}  // namespace hone::emulator
