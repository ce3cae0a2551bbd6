// The types of elements, and loading and storing them a vector at a time.
#pragma once

#include "kernels/cpu/device/instructions.h"

namespace {

enum Element { kF32, kF16, kBf16, kS32, kS8, kU8, kB1, kS64, kBool };  // As in schema/workload.h.

// The unit of storage, which for b1 holds eight elements.
template <Element E>
using Unit =
    Either<E == kF32, float,
           Either<E <= kBf16, unsigned short,
                  Either<E == kS32, Uint,
                         Either<E == kS8, signed char, Either<E == kS64, long, unsigned char>>>>>;

// One unit to a lane, with its bits as they are and its sign extended. Lanes outside `begin` to
// `end` are zero.
template <class T>
HONE_INLINE Uints load_units(const T* from, Index begin, Index end) {
  if constexpr (sizeof(T) == 4) {
    return as<Uints>(load(reinterpret_cast<const float*>(from), begin, end));
  } else {
    return load_widened<int>(from, begin, end);
  }
}

template <class T>
HONE_INLINE void store_units(T* to, Uints units, Index count = kLanes) {
  if constexpr (sizeof(T) == 4) {
    store(reinterpret_cast<Uint*>(to), units, count);
  } else {
    store_narrowed(to, units, count);
  }
}

template <Element E>
HONE_INLINE Vec floats_of(Uints units) {
  if constexpr (E == kF16) return halves_to_floats(units);
  return E == kF32 ? as<Vec>(units) : E == kBf16 ? as<Vec>(units << 16) : to_floats(units);
}

template <Element E>
HONE_INLINE Vec load_floats(const Unit<E>* from, Index begin, Index end) {
  if constexpr (E == kF16) {
    return load_halves(from, begin, end);
  } else if constexpr (E == kBf16) {
    return as<Vec>(load_high_halves(from, begin, end));
  } else {
    return floats_of<E>(load_units(from, begin, end));
  }
}

// Rounds floats to the nearest, ties to even. For an integer type `values` holds integers' bits.
template <Element E>
HONE_INLINE void store_as(Unit<E>* to, Vec values, Index count) {
  const auto bits = as<Uints>(values);
  if constexpr (E == kF16) {
    store_halves(to, values, count);
  } else if constexpr (E == kBf16) {
    const Uints rounded = bits + 0x7fff + (bits >> 16 & 1);
    store_high_halves(to, values <= __builtin_inff() ? rounded : bits | 0x400000, count);
  } else {
    store_units(to, bits, count);
  }
}

}  // namespace
