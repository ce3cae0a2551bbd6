// The register tile for inputs that are rounded to 8 bits. Each block has exact sums of integers,
// which are then scaled and added to floats.
#pragma once

#include "kernels/cpu/low_bit/inputs.h"

namespace {

// Without VNNI, weights of 4 bits still take a multiplication of bytes, since its int16 cannot
// saturate and hold the sums of so many products.
constexpr bool kSumsInShorts = SUMS_IN_SHORTS != 0 && HONE_X86_BITS > 0;
constexpr Index kRun = kSumsInShorts ? min(BLOCK, 32) : BLOCK;

[[maybe_unused]] HONE_INLINE Uints dot(Uints weights, Uints inputs, Uints sum) {
#if SUMS_IN_SHORTS && HONE_X86_BITS > 0
  Uints pairs;
  __asm__("vpmaddubsw %3, %2, %1\n\tvpaddw %1, %0, %0"
          : "+v"(sum), "=&v"(pairs)
          : "v"(weights), "v"(inputs));
  return sum;
#else
  return PER_OPERAND == 2 ? dot_shorts<2>(weights, inputs, sum)
                          : dot_bytes<true>(weights, inputs, sum);
#endif
}

template <Index Rows>
struct IntegerTile {
  // Arm's matrix instruction takes two rows at once, and leaves their sums as squares of two
  // columns.
  static constexpr Index kPaired = PAIRS_ROWS != 0 ? Rows / 2 * 2 : 0;
  static constexpr bool kStartsFromOffsets = kHasOffsets && !kSumsInShorts && kPaired == 0;

  Uints sums[Rows][kVectors];

  template <class Visit>
  HONE_INLINE static void for_each(Visit visit) {
    HONE_UNROLL for (Index at = 0; at < Rows * kVectors; ++at) visit(at / kVectors, at % kVectors);
  }

  // Adds eight steps, from `at` on in the rows.
  HONE_INLINE void add(const Row* rows, Index at, const Uints (*words)[kVectors]) {
#if PAIRS_ROWS
    HONE_UNROLL for (Index v = 0; kPaired > 0 && v < kVectors; ++v) {
      const Uints first = field_of(words[0][v], 0);
      const Uints second = field_of(words[1 / kFields][v], 1 % kFields);
      const Uints columns[] = {shuffle<Zip<0>>(first, second), shuffle<Zip<1>>(first, second)};
      HONE_UNROLL for (Index row = 0; row < kPaired; ++row) {
        const auto eight = [&](Index own) HONE_INLINED {
          return read(reinterpret_cast<const long*>(rows[own].values + at));
        };
        const auto pair = as<Uints>(Vector<long, 2>{eight(row / 2 * 2), eight(row / 2 * 2 + 1)});
        sums[row][v] = neon::multiply_matrices<true>(pair, columns[row % 2], sums[row][v]);
      }
    }
#endif
#if HONE_NEON
    add_by_lane(rows, at, words);
#else
    HONE_UNROLL for (Index operand = 0; operand < 8 / PER_OPERAND; ++operand) {
      Uints weights[kVectors];
      HONE_UNROLL for (Index v = 0; v < kVectors; ++v) weights[v] =
          field_of(words[operand / kFields][v], operand % kFields);
      HONE_UNROLL for (Index row = 0; row < Rows; ++row) {
        const Uints inputs =
            splat(read(reinterpret_cast<const Uint*>(rows[row].values + at) + operand));
        HONE_UNROLL for (Index v = 0; v < kVectors; ++v) sums[row][v] =
            dot(weights[v], inputs, sums[row][v]);
      }
    }
#endif
  }

#if HONE_NEON
  // One load gives a row its eight inputs. Pairs of int16 are packed with their halves apart.
  HONE_INLINE void add_by_lane(const Row* rows, Index at, const Uints (*words)[kVectors]) {
    Uints inputs[Rows];
    HONE_UNROLL for (Index row = kPaired; row < Rows; ++row) inputs[row] =
        neon::load_unpaired<Uints, 32 / PER_OPERAND>(rows[row].values + at);
    Uints loaded[kVectors] = {};
    constexpr Index kOperands = kPaired == Rows ? 0 : 8 / PER_OPERAND;
    count_to<kOperands>([&](auto operand) HONE_INLINED {
      constexpr Index kLane = decltype(operand)::kValue;
      Uints weights[kVectors];
      HONE_UNROLL for (Index v = 0; kLane % kFields == 0 && v < kVectors; ++v) loaded[v] =
          neon::load_unpaired<Uints>(&words[kLane / kFields][v]);
      HONE_UNROLL for (Index v = 0; v < kVectors; ++v) weights[v] =
          field_of(loaded[v], kLane % kFields);
      // An in-order core would wait for each, if GCC unpacked it just before its use.
      HONE_UNROLL for (Index v = 0; PER_OPERAND == 4 && v < kVectors;
                       ++v) __asm__ volatile("" : "+w"(weights[v]));
      count_to<4 / PER_OPERAND>([&](auto part) HONE_INLINED {
        for_each([&](Index row, Index v) HONE_INLINED {
          if (row < kPaired) return;
          Uints& sum = sums[row][v];
          if constexpr (PER_OPERAND == 2) {
            sum = neon::multiply_shorts_lane<kLane, decltype(part)::kValue>(inputs[row], weights[v],
                                                                            sum);
          } else {
            sum = neon::dot_bytes_lane<kLane>(inputs[row], weights[v], sum);
          }
        });
      });
    });
  }
#endif

  HONE_INLINE Uints settled(Index row, Index v) const {
    if constexpr (kSumsInShorts) return widened_pairs(sums[row][v]);
    if constexpr (kPaired > 0) {
      if (row < kPaired) {
        const Uints left = sums[row / 2 * 2][v];
        const Uints right = sums[row / 2 * 2 + 1][v];
        return row % 2 == 0 ? shuffle<Join<0>>(left, right) : shuffle<Join<1>>(left, right);
      }
    }
    return sums[row][v];
  }

  HONE_INLINE static Uints widened_pairs(Uints shorts) {
#if HONE_X86_BITS > 0
    __asm__("vpmaddwd %2, %1, %0" : "=v"(shorts) : "v"(shorts), "v"(splat(0x00010001U)));
#endif
    return shorts;
  }

  // Gives a block's sum of the products of its inputs and its weights, less their zero points.
  HONE_INLINE static Vec centred(Uints sum, Summary inputs, const Block& block, Index v,
                                 [[maybe_unused]] Uint input_zero) {
#if ROUNDING == 2
    const Uints zero = as<Uints>(__builtin_convertvector(block.zero(v), Ints));
    return to_floats(sum - zero * inputs.sum - load(block.sums + v * kLanes) * input_zero);
#else
    if constexpr (kHasOffsets) return to_floats(kStartsFromOffsets ? sum : sum + inputs.sum);
    return to_floats(sum) - block.zero(v) * as<Vec>(splat(inputs.sum));
#endif
  }

  template <class Ahead>
  HONE_INLINE static void multiply(const Row* rows, const Block* panel, Range blocks,
                                   Uint input_zero, Ahead& ahead, Vec (&totals)[Rows][kVectors]) {
    HONE_ROLLED for (Index number = blocks.begin; number < blocks.end; ++number) {
      const Block& block = panel[number];
      Uints whole[Rows][kVectors] = {};
      HONE_ROLLED for (Index run = 0; run < BLOCK; run += kRun) {
        IntegerTile tile;
        for_each([&](Index row, Index v) HONE_INLINED {
          tile.sums[row][v] = kStartsFromOffsets ? splat(rows[row].blocks[number].sum) : Uints{};
        });
        _Pragma("GCC unroll 4") for (Index at = run; at < run + kRun; at += 8) {
          ahead.advance();
          tile.add(rows, number * BLOCK + at, block.words + at / kPerWord);
        }
        for_each([&](Index row, Index v) HONE_INLINED { whole[row][v] += tile.settled(row, v); });
      }
      HONE_UNROLL for (Index v = 0; v < kVectors; ++v) {
        const Vec scale = block.scale(v);
        HONE_UNROLL for (Index row = 0; row < Rows; ++row) {
          const Summary& inputs = rows[row].blocks[number];
          totals[row][v] = multiply_add(centred(whole[row][v], inputs, block, v, input_zero),
                                        scale * inputs.scale, totals[row][v]);
        }
      }
      // Where both do not fit, it is the floats that wait in memory.
      if constexpr (TOTALS_WAIT != 0) __asm__("" : "+m"(totals));
    }
  }
};

}  // namespace
