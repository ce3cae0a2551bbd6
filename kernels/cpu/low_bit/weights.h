// The weights as they are packed: [panel][block][words, then scales, zero points and sums].
//
// A lane is a column. Its word holds 32 / BITS weights in fields, so that one shift and one mask
// give the operand of one instruction: a float's worth, two int16, or four bytes. With 4 bits and
// bytes:
//
//   byte        0      1      2      3
//   weights   4 | 0  5 | 1  6 | 2  7 | 3
#pragma once

#include "kernels/cpu/device/units.h"

namespace {

enum Argument {
  kInput,
  kWeights,
  kBias,
  kResidual,
  kOutput,
  kScales,
  kZeros,
  kPacked,
  kScratch,
  kSizes
};
enum Rounding { kExact, kByBlock, kAsAWhole };  // These two are as in schema/ops/block_gemm.h.
enum ZeroPoint { kMiddle, kByte, kFloat };

constexpr Element kScaleType = HALF_SCALES != 0 ? kF16 : kF32;
constexpr Element kZeroType = ZERO_POINT == kByte ? kU8 : kF32;
constexpr Index kVectors = VECTORS_PER_TILE;
constexpr Index kColumns = kVectors * kLanes;
constexpr Index kPanels = ceil_div(N, kColumns);
constexpr Index kBlocks = ceil_div(K, BLOCK);
constexpr Index kPerWord = 32 / BITS;
constexpr Index kFields = kPerWord / PER_OPERAND;
constexpr Uint kLargest = (1U << BITS) - 1;

// Arm's dot product takes signed bytes, and a shift can give a float's operand its sign. Such
// weights are stored less the middle of their range.
constexpr bool kIsSigned =
    ROUNDING == kExact ? ZERO_POINT == kMiddle : HONE_NEON != 0 && BITS == 8 && PER_OPERAND == 4;
constexpr int kMiddleWeight = 1 << (BITS - 1);
constexpr int kStoredLess = kIsSigned ? kMiddleWeight : 0;

struct alignas(sizeof(Vec)) Block {
  Uints words[BLOCK / kPerWord][kVectors];
  Unit<kScaleType> scales[kColumns];
#if ZERO_POINT
  Unit<kZeroType> zeros[kColumns];
#endif
#if ROUNDING == 2
  Uint sums[kColumns];  // These are of the weights less their zero points.
#endif

  HONE_INLINE Vec scale(Index v) const {
    return load_floats<kScaleType>(scales + v * kLanes, 0, kLanes);
  }
  // It is in the units of the stored weights.
  HONE_INLINE Vec zero([[maybe_unused]] Index v) const {
#if ZERO_POINT
    const Vec given = load_floats<kZeroType>(zeros + v * kLanes, 0, kLanes);
    return kIsSigned ? given - static_cast<float>(kStoredLess) : given;
#else
    return splat(static_cast<float>(kMiddleWeight - kStoredLess));
#endif
  }
};
static_assert(sizeof(Block) == BLOCK_BYTES);

// Gives a field of each word, as the operand of an instruction on integers.
HONE_INLINE Uints field_of(Uints words, Index field) {
  constexpr Uint kMask = kLargest * (PER_OPERAND == 4   ? 0x01010101
                                     : PER_OPERAND == 2 ? 0x00010001
                                                        : 1);
#if HONE_NEON
  // A shift of each byte needs no mask.
  if (PER_OPERAND == 4 && kFields == 2 && field == 1) return as<Uints>(as<Bytes<16>>(words) >> 4);
#endif
  return kFields == 1 ? words : words >> static_cast<Uint>(field * BITS) & kMask;
}

// Gives a field of each word as floats, less the zero points.
HONE_INLINE Vec centred_field(Uints words, Index field, Vec zero) {
#if HONE_X86_BITS == 512 && BITS == 4
  // A permutation looks at the low four bits alone.
  constexpr Ints kNumbers = kIsSigned ? (kLaneNumbers ^ 8) - 8 : kLaneNumbers;
  Vec whole;
  __asm__("vpermps %2, %1, %0"
          : "=v"(whole)
          : "v"(words >> static_cast<Uint>(field * BITS)),
            "v"(__builtin_convertvector(kNumbers, Vec)));
#else
  [[maybe_unused]] const Ints high = as<Ints>(words << static_cast<Uint>(32 - BITS - field * BITS));
  const Vec whole = to_floats(kIsSigned ? as<Uints>(high >> (32 - BITS)) : field_of(words, field));
#endif
  return kIsSigned ? whole : whole - zero;
}

// Gives one word of each of some columns, with its weights as they were given. Those past the end
// are 0.
HONE_INLINE Uints given_words(const unsigned char* weights, Index column, Index word) {
  Uint words[kLanes] = {};
  for (Index lane = 0; lane < min(kLanes, N - column); ++lane) {
    const unsigned char* from = weights + (column + lane) * COLUMN_BYTES + 4 * word;
    if (4 * word + 4 <= COLUMN_BYTES) {
      __builtin_memcpy(words + lane, from, 4);
    } else if (4 * word < COLUMN_BYTES) {
      __builtin_memcpy(words + lane, from, COLUMN_BYTES % 4);
    }
  }
  return load(words);
}

void pack_block(void* const* arguments, Index first, Index number, Block& block) {
  for (Index at = 0; at < kColumns; ++at) {
    const bool exists = first + at < N;
    const Index given = (first + at) * kBlocks + number;
    block.scales[at] =
        exists ? read(static_cast<const Unit<kScaleType>*>(arguments[kScales]) + given) : 0;
#if ZERO_POINT
    block.zeros[at] =
        exists ? read(static_cast<const Unit<kZeroType>*>(arguments[kZeros]) + given) : 0;
#endif
  }
  for (Index v = 0; v < kVectors; ++v) {
    [[maybe_unused]] Uints sum{};
    for (Index word = 0; word < BLOCK / kPerWord; ++word) {
      const Uints given = given_words(static_cast<const unsigned char*>(arguments[kWeights]),
                                      first + v * kLanes, number * (BLOCK / kPerWord) + word);
      Uints packed{};
      HONE_UNROLL for (Uint i = 0; i < kPerWord; ++i) {
        const Uints weight = given >> (i * BITS) & kLargest;
        packed |= (weight ^ kStoredLess) << static_cast<Uint>(i % PER_OPERAND * (32 / PER_OPERAND) +
                                                              i / PER_OPERAND * BITS);
        if constexpr (ROUNDING == kAsAWhole) sum += weight;
      }
#if HONE_NEON
      if constexpr (PER_OPERAND == 2) packed = neon::halves_apart(packed);
#endif
      block.words[word][v] = packed;
    }
#if ROUNDING == 2
    const Uints zero = as<Uints>(__builtin_convertvector(block.zero(v), Ints) + kStoredLess);
    store(block.sums + v * kLanes, sum - zero * static_cast<Uint>(K));
#endif
  }
}

}  // namespace
