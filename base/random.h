// Draws random numbers that depend on the seed alone.
#pragma once

#include <random>

namespace hone {

// Gives a number from 0 up to but not including 1. The standard's distributions may differ from one
// library to the next, and this does not.
inline double draw_fraction(std::mt19937_64& engine) {
  return static_cast<double>(engine() >> 11) * 0x1p-53;
}

}  // namespace hone
