// Rows that are too few to fill a vector, such as one query against a long cache. The lanes run
// along a key's elements, then along the keys, and then along a value's elements. The rows take
// turns at each block of keys, so that it comes from memory once.
#pragma once

#include "kernels/cpu/attention/rows.h"

namespace {

constexpr Index kKeyVectors = ceil_div(DIM, kLanes);
constexpr Index kValueVectors = ceil_div(VALUE_DIM, kLanes);
constexpr Index kKeysInATurn = 64;
constexpr Index kSummedVectors = min(kValueVectors, 8);

// The last two are the same in every lane.
struct OneRow {
  Vec query[kKeyVectors];
  Vec sums[kValueVectors];
  Vec largest;
  Vec total;

  // Gives the products with up to a vector of keys, one in each lane.
  HONE_INLINE Vec products(const Number* keys, Index count) const {
    Vec parts[kLanes];
    HONE_UNROLL for (Index i = 0; i < kLanes; ++i) {
      const Number* key = keys + min(i, count - 1) * kKeyPitch;
      parts[i] = Vec{};
      _Pragma("GCC unroll 8") for (Index v = 0; v < kKeyVectors; ++v) parts[i] = multiply_add(
          query[v], load_floats<kType>(key + v * kLanes, 0, lanes_at<DIM>(v * kLanes)), parts[i]);
    }
    HONE_UNROLL for (Index half = kLanes / 2; half > 0; half /= 2) {
      HONE_UNROLL for (Index i = 0; i < half; ++i) parts[i] =
          shuffle<Zip<0>>(parts[i], parts[i + half]) + shuffle<Zip<1>>(parts[i], parts[i + half]);
    }
    return parts[0];
  }

  template <Index Vectors>
  HONE_INLINE void add_values(const Number* values, const float* weights, Index count, Index first,
                              Vec factor) {
    Vec own[Vectors] = {};
    _Pragma("GCC unroll 2") for (Index key = 0; key < count; ++key, values += kValuePitch) {
      const Vec weight = splat(read(weights + key));
      HONE_UNROLL for (Index v = 0; v < Vectors; ++v) {
        const Index at = (first + v) * kLanes;
        own[v] = multiply_add(weight, load_floats<kType>(values + at, 0, lanes_at<VALUE_DIM>(at)),
                              own[v]);
      }
    }
    HONE_UNROLL for (Index v = 0; v < Vectors; ++v) sums[first + v] =
        multiply_add(sums[first + v], factor, own[v]);
  }

  template <Index Distance = kLanes / 2, class Combine>
  HONE_INLINE static Vec across_lanes(Vec values, Combine combine) {
    values = combine(values, shuffle<Swap<Distance>>(values, values));
    if constexpr (Distance > 1) values = across_lanes<Distance / 2>(values, combine);
    return values;
  }

  __attribute__((noinline)) void attend(const Head& head, Index row, Range keys) {
    const Index count = keys.end - keys.begin;
    Vec scores[kKeysInATurn / kLanes];
    Vec most = largest;
    HONE_ROLLED for (Index at = 0; at < count; at += kLanes) {
      const Index lanes = min(kLanes, count - at);
      const Vec mask = MASK != kNoMask ? load_mask(head.mask(row) + keys.begin + at, lanes) : Vec{};
      const Vec score = score_of(products(head.keys(keys.begin + at), lanes), mask);
      scores[at / kLanes] = kLaneNumbers < static_cast<int>(lanes) ? score : splat(-kInfinity);
      most = larger(scores[at / kLanes], most);
    }
    most = across_lanes(most, larger);
    const Vec factor = weight_of(largest, origin_of(most));
    largest = most;
    Vec sum{};
    for (Index v = 0; v * kLanes < count; ++v)
      sum += scores[v] = weight_of(scores[v], origin_of(most));
    total = total * factor + across_lanes(sum, [](Vec a, Vec b) HONE_INLINED { return a + b; });

    const auto* weights = reinterpret_cast<const float*>(scores);
    constexpr Index kWhole = kValueVectors / kSummedVectors * kSummedVectors;
    for (Index first = 0; first < kWhole; first += kSummedVectors)
      add_values<kSummedVectors>(head.values(keys.begin), weights, count, first, factor);
    if constexpr (kWhole < kValueVectors)
      add_values<kValueVectors - kWhole>(head.values(keys.begin), weights, count, kWhole, factor);
  }
};

struct FewRowsScratch {
  OneRow rows[max(FEW_ROWS, 1)];
};

[[maybe_unused]] void attend_one_by_one(const Head& head, Range rows, FewRowsScratch& scratch) {
  for (Index row = rows.begin; row < rows.end; ++row) {
    OneRow& own = scratch.rows[row - rows.begin] = OneRow{{}, {}, splat(-kInfinity), {}};
    for (Index at = 0; at < DIM; at += kLanes)
      own.query[at / kLanes] = load_floats<kType>(head.query(row) + at, 0, lanes_at<DIM>(at));
  }
  for (Index first = 0; first < head.reach(rows.end - 1); first += kKeysInATurn) {
    for (Index row = rows.begin; row < rows.end; ++row) {
      const Index end = min(head.reach(row), first + kKeysInATurn);
      if (end > first) scratch.rows[row - rows.begin].attend(head, row, {first, end});
    }
  }
  for (Index row = rows.begin; row < rows.end; ++row) {
    const OneRow& own = scratch.rows[row - rows.begin];
    for (Index at = 0; at < VALUE_DIM; at += kLanes) {
      store_as<kType>(head.result(row) + at,
                      normalised(own.sums[at / kLanes], own.total, 1 / own.total),
                      lanes_at<VALUE_DIM>(at));
    }
  }
}

}  // namespace
