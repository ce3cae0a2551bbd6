// A row of the input as the tiles read it: floats, or rounded to 8 bits. It is padded with zeros to
// whole blocks.
#pragma once

#include "kernels/cpu/device/elementary.h"
#include "kernels/cpu/device/shuffles.h"
#include "kernels/cpu/low_bit/weights.h"

namespace {

using Staged =
    Either<PER_OPERAND == 1, float, Either<PER_OPERAND == 2, unsigned short, unsigned char>>;

// Without zero points, an integer sum can start from the term that those would give.
constexpr bool kHasOffsets = ROUNDING == kByBlock && ZERO_POINT == kMiddle;

// A lone row of floats is divided by this, so that a block's sum cannot overflow before its scale.
constexpr bool kScalesLoneSums = ZERO_POINT != kFloat;
constexpr float kLoneRowDivisor = 256 * BLOCK;

struct Summary {
  float scale;
  Uint sum;  // Of the rounded inputs. It is that offset, or else by block the bits of a float.
};

struct Row {
  Staged values[kBlocks * BLOCK];
  Summary blocks[ROUNDING != kExact ? kBlocks : 1];
  char padding[ROW_BYTES - kBlocks * BLOCK * sizeof(Staged) -
               (ROUNDING != kExact ? kBlocks : 1) * sizeof(Summary)];
};

HONE_INLINE Vec load_inputs(const float* row, Index at) {
  return K % BLOCK == 0 || at + kLanes <= K ? load(row + at) : load(row + at, max(0, K - at));
}

// The product is rounded first, as the definition has it.
HONE_INLINE Uints nearest_whole(Vec value) {
#if HONE_X86_BITS > 0
  __asm__("vcvtps2dq %1, %0" : "=v"(value) : "v"(value));
  return as<Uints>(value);
#elif HONE_NEON
  __asm__("fcvtns %0.4s, %1.4s" : "=w"(value) : "w"(value));
  return as<Uints>(value);
#else
  __asm__("" : "+m"(value));
  return as<Uints>(value + kRounder) - as<Uints>(splat(kRounder));
#endif
}

template <Index Distance = kLanes / 2, class V>
HONE_INLINE V largest_lane(V values) {
  const V other = shuffle<Swap<Distance>>(values, values);
  values = values > other ? values : other;
  if constexpr (Distance > 1) values = largest_lane<Distance / 2>(values);
  return values;
}

// As integers, the magnitudes of infinity and NaN are larger than any other.
HONE_INLINE Ints larger_magnitude(Ints so_far, Vec values) {
  const Ints own = as<Ints>(size_of(values));
  return own > so_far ? own : so_far;
}
constexpr int kInfiniteBits = 0x7f800000;

// This is how DynamicQuantizeLinear rounds a whole input. Its bytes are kept less 128.
struct WholeRounding {
  float scale = 1;
  float zero = 0;

  static WholeRounding of(const float* input, Index count) {
    Vec most{};
    Vec least{};
    Ints size{};
    const auto take = [&](Vec values) HONE_INLINED {
      most = values > most ? values : most;
      least = values < least ? values : least;
      size = larger_magnitude(size, values);
    };
    Index at = 0;
    for (; at + kLanes <= count; at += kLanes) take(load(input + at));
    take(load(input + at, count - at));
    const float below = largest_lane(-least)[0];
    const float width = largest_lane(most)[0] + below;
    if (largest_lane(size)[0] >= kInfiniteBits || width == kInfinity)
      return {__builtin_nanf(""), 0};
    const float scale = width / 255 == 0 ? 1 : width / 255;
    return {scale, to_floats(nearest_whole(at_most(splat(below / scale), 255)))[0]};
  }

  HONE_INLINE void round(const float* from, Row& row) const {
    Uints sum{};
    for (Index at = 0; at < BLOCK; at += kLanes) {
      const Vec steps = to_floats(nearest_whole(load_inputs(from, at) / scale)) + zero;
      Uints whole = nearest_whole(at_most(at_least(steps, 0), 255)) - 128;
      if (K % BLOCK != 0) whole &= as<Uints>(kLaneNumbers < static_cast<int>(K - at));
      store_units(row.values + at, whole);
      sum += whole;
    }
    row.blocks[0] = {scale, sum_of_lanes(sum)[0]};
  }
};

HONE_INLINE void round_by_block(const float* from, Row& row) {
  for (Index block = 0; block < kBlocks; ++block) {
    const Index first = block * BLOCK;
    Ints size{};
    for (Index at = first; at < first + BLOCK; at += kLanes)
      size = larger_magnitude(size, load_inputs(from, at));
    size = largest_lane(size);
    const float largest = as<Vec>(size)[0];
    const float factor = 127 / largest < kInfinity ? 127 / largest : 0;
    Uints sum{};
    for (Index at = first; at < first + BLOCK; at += kLanes) {
      const Uints whole = nearest_whole(load_inputs(from, at) * factor);
      store_units(row.values + at, whole);
      sum += whole;
    }
    sum = sum_of_lanes(sum);
    row.blocks[block] = {
        size[0] < kInfiniteBits ? largest / 127 : __builtin_nanf(""),
        kHasOffsets ? sum[0] * (kStoredLess - kMiddleWeight) : as<Uints>(to_floats(sum))[0]};
  }
}

void stage_row(const float* from, Row& row, [[maybe_unused]] const WholeRounding& whole,
               bool is_lone) {
  if constexpr (ROUNDING == kByBlock) return round_by_block(from, row);
  if constexpr (ROUNDING == kAsAWhole) return whole.round(from, row);
  const float factor = is_lone && kScalesLoneSums ? 1 / kLoneRowDivisor : 1;
  for (Index at = 0; at < kBlocks * BLOCK; at += kLanes)
    store_units(row.values + at, as<Uints>(load_inputs(from, at) * factor));
}

}  // namespace
