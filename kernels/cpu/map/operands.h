// Loads and stores the first `lanes` of a vector whose elements lie `stride` apart. `Stride` is the
// largest that it can be.
#pragma once

#include "kernels/cpu/device/shuffles.h"
#include "kernels/cpu/map/functions.h"

namespace {

template <Element E, Index Stride>
HONE_INLINE Held<E> load_strided(const Unit<E>* from, Index lanes, Index stride) {
  using Bits = Either<E == kS64, long, Uint>;
  const auto bits_at = [&](Index at) HONE_INLINED -> Bits {
    if constexpr (E == kF32) {
      return read(reinterpret_cast<const Uint*>(from + at));
    } else {
      return static_cast<Either<E == kS8, int, Bits>>(read(from + at));
    }
  };
  Vector<Bits> units{};
  if constexpr (Stride == 0) {
    units += bits_at(0);
  } else if constexpr (Stride == 1 && E <= kBf16) {
    return load_floats<E>(from, 0, lanes);
  } else if constexpr (Stride == 1 && E != kS64) {
    units = load_units(from, 0, lanes);
  } else {
    HONE_UNROLL for (Index lane = 0; lane < kLanes; ++lane) {
      if (lane < lanes) units[lane] = bits_at(lane * stride);
    }
  }
  if constexpr (E <= kBf16) {
    return floats_of<E>(units);
  } else {
    return E == kBool ? as<Held<E>>(units) != 0 : as<Held<E>>(units);
  }
}

template <Element E, Index Stride>
HONE_INLINE void store_strided(Unit<E>* to, Held<E> values, Index lanes, Index stride) {
  if constexpr (E == kS64) {
    HONE_UNROLL for (Index lane = 0; lane < kLanes; ++lane) {
      if (lane < lanes) write(to + lane * stride, static_cast<long>(values[lane]));
    }
  } else if constexpr (Stride == 1) {
    store_as<E>(to, as<Vec>(E == kBool ? as<Uints>(values) & 1 : as<Uints>(values)), lanes);
  } else {
    Unit<E> units[kLanes];
    store_strided<E, 1>(units, values, kLanes, 1);
    HONE_UNROLL for (Index lane = 0; lane < kLanes; ++lane) {
      if (lane < lanes) write(to + lane * stride, read(units + lane));
    }
  }
}

// Gives the combination of all lanes in each.
template <Function F, Element E, Index Distance = kLanes / 2>
HONE_INLINE Held<E> across_lanes(Held<E> values) {
  Held<E> swapped = values;
  if constexpr (E == kS64) {
    for (Index lane = 0; lane < kLanes; ++lane) swapped[lane] = values[lane ^ Distance];
  } else {
    swapped = shuffle<Swap<Distance>>(values, values);
  }
  values = apply<F, E>(values, swapped);
  if constexpr (Distance > 1) values = across_lanes<F, E, Distance / 2>(values);
  return values;
}

}  // namespace
