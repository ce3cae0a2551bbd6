// The rows of one head of keys and values. They are its queries, and within each the heads of its
// group, which so share every key that is loaded.
#pragma once

#include "kernels/cpu/device/blocks.h"
#include "kernels/cpu/device/elementary.h"
#include "kernels/cpu/device/shuffles.h"
#include "kernels/cpu/device/units.h"

namespace {

enum Argument { kQueries, kKeys, kValues, kMasks, kResults, kScratch, kSizes };
enum Mask { kNoMask, kBoolean, kInverse, kReal };  // As in schema/ops/attention.h.

constexpr auto kType = static_cast<Element>(TYPE);
constexpr Element kMaskType = MASK == kReal ? kType : kBool;
using Number = Unit<kType>;
using Entry = Unit<kMaskType>;

constexpr Index kGroup = HEADS / KV_HEADS;
constexpr Index kKeyPitch = KEY_PITCH != 0 ? KEY_PITCH : DIM;
constexpr Index kValuePitch = VALUE_PITCH != 0 ? VALUE_PITCH : VALUE_DIM;
constexpr double kNumbers[] = {NUMBERS};
constexpr auto kScale = static_cast<float>(kNumbers[0]);
constexpr auto kSoftcap = static_cast<float>(kNumbers[1]);
constexpr float kFill = HAS_FILL != 0 ? static_cast<float>(kNumbers[2]) : -kInfinity;

struct Head {
  void* const* arguments;
  Index batch;
  Index head;
  Index q;
  Index kv;

  // Gives the place of a row of a tensor that has so many heads of `length` rows.
  template <Index Heads, Index Size, Index Pitch>
  constexpr Index place(Index own, Index row, Index length) const {
    return Pitch != 0 ? (batch * length + row) * Pitch + own * Size
                      : ((batch * Heads + own) * length + row) * Size;
  }

  const Number* keys(Index key) const {
    return static_cast<const Number*>(arguments[kKeys]) +
           place<KV_HEADS, DIM, KEY_PITCH>(head, key, kv);
  }
  const Number* values(Index key) const {
    return static_cast<const Number*>(arguments[kValues]) +
           place<KV_HEADS, VALUE_DIM, VALUE_PITCH>(head, key, kv);
  }
  const Number* query(Index row) const {
    return static_cast<const Number*>(arguments[kQueries]) +
           place<HEADS, DIM, QUERY_PITCH>(head * kGroup + row % kGroup, row / kGroup, q);
  }
  Number* result(Index row) const {
    return static_cast<Number*>(arguments[kResults]) +
           place<HEADS, VALUE_DIM, OUT_PITCH>(head * kGroup + row % kGroup, row / kGroup, q);
  }
  const Entry* mask(Index row) const {
    Index at = MASK_BY_BATCH != 0 ? batch : 0;
    if constexpr (MASK_BY_HEAD != 0) at = at * HEADS + head * kGroup + row % kGroup;
    if constexpr (MASK_BY_QUERY != 0) at = at * q + row / kGroup;
    return static_cast<const Entry*>(arguments[kMasks]) + at * kv;
  }
  // Counts the keys that a row meets.
  constexpr Index reach(Index row) const {
    return CAUSAL != 0 ? max(0, row / kGroup + 1 + kv - q) : kv;
  }
};

// A boolean stays bits, which are zero or not.
HONE_INLINE Vec load_mask(const Entry* from, Index lanes) {
  return MASK == kReal ? load_floats<kMaskType>(from, 0, lanes)
                       : as<Vec>(load_units(from, 0, lanes));
}

HONE_INLINE Vec score_of(Vec product, Vec mask) {
  Vec score = product * (kScale / (kSoftcap > 0 ? kSoftcap : 1));
  if constexpr (kSoftcap > 0) score = hyperbolic_tangent(score) * kSoftcap;
  if constexpr (MASK == kReal) return score + mask;
  if constexpr (MASK == kBoolean) return as<Ints>(mask) != 0 ? score : splat(kFill);
  if constexpr (MASK == kInverse) return as<Ints>(mask) == 0 ? score : splat(kFill);
  return score;
}

// A NaN need not pass, since it reaches the total through its own weight.
HONE_INLINE Vec larger(Vec a, Vec b) { return a > b ? a : b; }

// Scores are taken relative to the largest so far, or to 0 while there is none.
HONE_INLINE Vec origin_of(Vec largest) { return largest == -kInfinity ? Vec{} : largest; }

template <class V>
HONE_INLINE V weight_of(V score, V origin) {
  return power_of_two(each([](Vec own, Vec from)
                               HONE_INLINED { return at_least((own - from) * kLog2OfE, -127); },
                           score, origin));
}

// `inverse` is 1 over the total, which is 0 for a row without any score.
HONE_INLINE Vec normalised(Vec sum, Vec total, Vec inverse) {
  return EMPTY_IS_ZERO != 0 ? (total == 0 ? Vec{} : sum * inverse) : sum * inverse;
}

}  // namespace
