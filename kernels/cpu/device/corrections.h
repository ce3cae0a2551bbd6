// Bytes and bits have one dot product each, which is not yet the sum that the workload asks for.
// With a and w as the words hold them, za and zw their zero points, and n elements in a tap:
//
//                 factor   of sum(a)   offset, for each tap that meets the input
//   bytes            1       -zw         za (n zw - sum(w))
//   and              1
//   mixed            2       -1
//   xor             -2        1          sum(w)
//   bipolar          4       -2          n - 2 sum(w)
//
// The result is factor * dot(a, w) plus the other two terms. Padding is a = 0 without an offset, so
// it adds nothing. The offsets are packed with the weights. All of it wraps, so a result that fits
// int32 is exact whatever its terms do.
#pragma once

#include "kernels/cpu/device/depth_lanes.h"

namespace {

enum BitMode { kXor, kAnd, kBipolar, kMixed };  // As in schema/workload.h.
constexpr bool kHasOffsets = HAS_OFFSETS != 0;

HONE_INLINE Words ones() { return as<Words>(splat(kProduct == kBits ? ~0U : 0x01010101U)); }

HONE_INLINE Uints weight_zeros(const Parameters& parameters, Index channel) {
  return (kHasZeroPoints ? load(parameters.weight_zeros + channel) : Uints{}) - kWeightShift;
}

// Writes the offsets of a tap of `elements` for the columns from `column` on. They go in the row
// `to` of a panel that has `width`, and the tap's packed words start at `words`.
HONE_INLINE void pack_offsets(Weight* to, const Weight* words, Index width, Index column,
                              Index elements, Index channel, const Parameters& parameters) {
  Sums total{};
  for (Index step = 0; step < words_of(elements); ++step)
    total = dot(ones(), load_step(words, width, step, column), total);
  const auto sum = as<Uints>(total);
  const auto count = static_cast<Uint>(elements);
  const Uints offsets = kProduct == kBytes ? (parameters.input_zero + kInputShift) *
                                                 (count * weight_zeros(parameters, channel) - sum)
                        : BIT_MODE == kXor ? sum
                                           : count - 2 * sum;
  store_units(to + column, offsets, kDepthLanes == 1 ? kLanes : min(kLanes, width - column));
}

// Adds a run of input words to the lanes of `total`.
HONE_INLINE Sums add_inputs(const Word* words, Index count, Sums total) {
  Index at = 0;
  for (; at + kLanes <= count; at += kLanes) total = dot(load(words + at), ones(), total);
  return at < count ? dot(load(words + at, count - at), ones(), total) : total;
}

// Applies the first two terms to a tile whose columns start at `channel`. inputs_of(row) gives what
// add_inputs() makes of all that the row has read.
template <Index Rows, Index Vectors, class InputsOf>
HONE_INLINE void correct(Sums (&sums)[Rows][Vectors], Index channel, const Parameters& parameters,
                         InputsOf inputs_of) {
  if constexpr (kProduct == kBits ? BIT_MODE != kAnd
                                  : kProduct == kBytes && (kHasZeroPoints || kWeightShift != 0)) {
    if (kProduct == kBytes && !parameters.weight_zeros_differ &&
        parameters.first_weight_zero == kWeightShift)
      return;
    HONE_UNROLL for (Index row = 0; row < Rows; ++row) {
      const Uints inputs = sum_of_lanes(as<Uints>(inputs_of(row)));
      HONE_UNROLL for (Index v = 0; v < Vectors; ++v) {
        const auto sum = as<Uints>(sums[row][v]);
        if constexpr (kProduct == kBytes) {
          sums[row][v] = as<Sums>(sum - inputs * weight_zeros(parameters, channel + v * kLanes));
        } else {
          const Uints mixed = sum + sum - inputs;
          sums[row][v] = as<Sums>(BIT_MODE == kMixed ? mixed
                                  : BIT_MODE == kXor ? -mixed
                                                     : mixed + mixed);
        }
      }
    }
  }
}

}  // namespace
