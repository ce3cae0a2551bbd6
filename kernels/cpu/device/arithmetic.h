// One step of a reduction, for every type. A step multiplies two 32-bit words in each lane, and a
// word holds as many adjacent elements of the reduction as one instruction takes:
//
//   floats       1 float; f16 and bf16 are widened
//   bf16_pairs   2 bf16
//   shorts       1 or 2 int16: 8-bit values less their zero points, so no product can saturate
//   bytes        4 inputs by 4 signed weights; what has the wrong sign for that is shifted by 128
//   bits         32 bits, counting those that are set on both sides
//   f16_pairs    2 f16, in Arm's tiles only
//   halves       1 f16, with sums in f16 too, in Arm's tiles only
//
// Loops, tiles and packed panels count words, and so serve all types. Elements past the end of a
// reduction are zero in the weights. For bytes and bits, corrections.h completes the sum.
#pragma once

#include "kernels/cpu/device/parameters.h"

namespace {

// This is as in cpu/arithmetic.h.
enum Product { kFloats, kBf16Pairs, kShorts, kBytes, kBits, kF16Pairs, kHalves };
constexpr auto kProduct = static_cast<Product>(PRODUCT);
constexpr Index kPerWord = PER_WORD;
constexpr Index kUnitsPerWord = kPerWord / kPerUnit;
constexpr Index kPerVector = kPerWord * kLanes;

using Word = Either<kProduct == kFloats, float, Uint>;
using Words = Vector<Word>;
using Sums = Either<kFloatSums, Vec, Uints>;
using Weight = Either<WEIGHT_BYTES == 2, unsigned short, Word>;  // A packed word.

constexpr bool kSignedBytes = SIGNED_BYTES != 0;  // The inputs, as the instruction takes them.
constexpr Uint kInputShift = kProduct != kBytes || kSignedBytes == (kInputType == kS8) ? 0
                             : kSignedBytes                                            ? -128
                                                                                       : 128;
constexpr Uint kWeightShift = kProduct == kBytes && kWeightType == kU8 ? 128 : 0;

constexpr Index words_of(Index elements) { return ceil_div(elements, kPerWord); }

template <Product P = kProduct>
HONE_INLINE Sums dot(Words inputs, Words weights, Sums sums) {
  const auto a = as<Uints>(inputs);
  const auto b = as<Uints>(weights);
  if constexpr (P == kFloats) {
    return as<Sums>(multiply_add(as<Vec>(inputs), as<Vec>(weights), as<Vec>(sums)));
  } else if constexpr (P == kBf16Pairs) {
    return as<Sums>(dot_bf16(a, b, as<Vec>(sums)));
  } else if constexpr (P == kShorts) {
    return as<Sums>(dot_shorts<kPerWord>(a, b, as<Uints>(sums)));
  } else if constexpr (P == kBytes) {
    return as<Sums>(dot_bytes<kSignedBytes>(a, b, as<Uints>(sums)));
  } else {
    return as<Sums>(dot_bits(a, b, as<Uints>(sums)));
  }
}

// Where an instruction can take one factor from a lane, one load serves kLanes broadcasts.
constexpr bool kIndexesLanes = HONE_NEON != 0 && kProduct != kBits;

// Up to a vector of words, then zeros. Unlike a masked load, a part of one is a single load on Arm.
HONE_INLINE Words load_lanes(const Word* from, Index count) {
#if HONE_NEON
  if (count == kLanes) return neon::load_unpaired<Words>(from);
#endif
  return count == kLanes ? load(from) : as<Words>(load_bytes<4 * kLanes>(from, 0, 4 * count));
}

// The other factor, as dot_lane() takes it.
HONE_INLINE Words for_lanes(Words words) {
#if HONE_NEON
  if constexpr (kProduct == kShorts || kProduct == kF16Pairs)
    return as<Words>(neon::halves_apart(as<Uints>(words)));
#endif
  return words;
}

// A word of two elements takes an instruction for each. Its panels are packed as for_lanes() gives
// them, unless they are widened as they are loaded.
constexpr Index kLaneParts = kIndexesLanes && kPerWord == 2 && kProduct != kBf16Pairs ? 2 : 1;
constexpr bool kPacksForLanes = kLaneParts == 2 && WEIGHT_BYTES == 4 && DEPTH_LANES == 1;

HONE_INLINE Uints for_panel(Uints words) {
  return kPacksForLanes ? as<Uints>(for_lanes(as<Words>(words))) : words;
}

// As dot(), with one lane of `words` in all, and for one of the kLaneParts.
template <Index Lane, Index Part = 0>
HONE_INLINE Sums dot_lane(Words words, Words other, Sums sums) {
#if HONE_NEON
  if constexpr (kProduct == kFloats) {
    return as<Sums>(neon::multiply_lane<Lane>(as<Vec>(words), as<Vec>(other), as<Vec>(sums)));
  } else if constexpr (kProduct == kShorts) {
    return as<Sums>(neon::multiply_shorts_lane<Lane, Part>(as<Uints>(words), as<Uints>(other),
                                                           as<Uints>(sums)));
  } else if constexpr (kProduct == kF16Pairs) {
    return as<Sums>(
        neon::multiply_halves_lane<Lane, Part>(as<Uints>(words), as<Uints>(other), as<Vec>(sums)));
  } else if constexpr (kProduct == kHalves) {
    return as<Sums>(
        neon::multiply_in_halves_lane<Lane>(as<Uints>(words), as<Uints>(other), as<Vec>(sums)));
  } else if constexpr (kProduct == kBytes) {
    return as<Sums>(
        neon::dot_bytes_lane<Lane>(as<Uints>(words), as<Uints>(other), as<Uints>(sums)));
  }
#endif
  return dot(splat(words[Lane]), other, sums);
}

template <class T>
HONE_INLINE Words load_weights(const T* from, Index count = kLanes) {
  if constexpr (sizeof(T) == 2 && kProduct == kShorts) {
    return as<Words>(load_widened<short>(reinterpret_cast<const Given*>(from), 0, 2 * count));
  } else if constexpr (sizeof(T) == 2) {
    return as<Words>(load_floats<kWeightType>(from, 0, count));
  } else {
#if HONE_NEON
    if (count == kLanes) return neon::load_unpaired<Words>(from);
#endif
    return load(from, count);
  }
}

// Ones in the first `count` bits of a vector.
HONE_INLINE Uints first_bits(Index count) {
  const int whole = static_cast<int>(count / 32);
  return as<Uints>(kLaneNumbers < whole) |
         (as<Uints>(kLaneNumbers == whole) & ((1U << count % 32) - 1));
}

// A vector of words from input elements `begin` to `end` of the kPerVector at `from`. The others
// add nothing to a sum. `begin` is 0 unless a word holds one element.
template <class T>
HONE_INLINE Words load_words(const T* from, Index begin, Index end, const Parameters& parameters) {
  if constexpr (kProduct == kFloats) {
    return as<Words>(load_floats<kInputType>(from, begin, end));
  } else if constexpr (kProduct == kHalves) {
    return as<Words>(load_units(from, begin, end));
  } else if constexpr (kProduct == kShorts && kPerWord == 1 && sizeof(T) == 1) {
    const Ints inside =
        (kLaneNumbers >= static_cast<int>(begin)) & (kLaneNumbers < static_cast<int>(end));
    const Uints zeros = kHasZeroPoints ? as<Uints>(inside) & parameters.input_zero : Uints{};
    return as<Words>(load_units(from, begin, end) - zeros);
  } else if constexpr (kProduct == kShorts && sizeof(T) == 1) {
    const auto shorts = as<Vector<short, 2 * kLanes>>(load_widened<short>(from, 0, end));
    return as<Words>(shorts - static_cast<short>(kHasZeroPoints ? parameters.input_zero : 0));
  } else {
    const auto words =
        as<Uints>(load_bytes<4 * kLanes>(from, 0, units_of(end) * static_cast<Index>(sizeof(T))));
    const bool clean = end == kPerVector || (kProduct != kBits && kInputShift == 0);
    return as<Words>((words ^ (kInputShift == 0 ? 0 : 0x80808080)) &
                     (clean ? ~Uints{} : first_bits(end * 32 / kPerWord)));
  }
}

// Writes the words of `count` input elements that start `first` elements into `row`.
HONE_INLINE void stage_words(Word* to, const Input* row, Index first, Index count,
                             const Parameters& parameters) {
  if (first % kPerUnit != 0) {
    // A group's bits can start inside a byte.
    for (Index at = 0; at < count; at += 32) {
      const Index bits = min(32, count - at);
      unsigned long window = 0;
      __builtin_memcpy(&window, row + (first + at) / 8, ceil_div(first % 8 + bits, 8));
      write(reinterpret_cast<Uint*>(to) + at / 32,
            static_cast<Uint>(window >> first % 8 & ((1UL << bits) - 1)));
    }
    return;
  }
  const Input* from = row + first / kPerUnit;
  for (; count >= kPerVector; count -= kPerVector, from += kPerVector / kPerUnit, to += kLanes) {
    store(to, load_words(from, 0, kPerVector, parameters));
  }
  if (count > 0) store(to, load_words(from, 0, count, parameters), words_of(count));
}

// The packed words of the output channels from `channel` on, for a step that has `left` elements of
// the reduction ahead of it. unit(i) gives the step's unit numbered i, for each channel in its
// lane.
template <class Fetch>
HONE_INLINE Uints pack_words(Index left, Index channel, const Parameters& parameters, Fetch unit) {
  if constexpr (kProduct == kFloats || kProduct == kHalves) {
    return WEIGHT_BYTES == 2 ? unit(0) : as<Uints>(floats_of<kWeightType>(unit(0)));
  }
  constexpr Uint kWidth = kProduct == kShorts || kFloatSums ? 4 * WEIGHT_BYTES : 8;
  const Uints zeros = kProduct == kShorts && kHasZeroPoints
                          ? load(parameters.weight_zeros + channel)
                          : splat(kWeightShift);
  Uints words{};
  HONE_UNROLL for (Index i = 0; i < kUnitsPerWord; ++i) {
    if (i * kPerUnit < left)
      words |= ((unit(i) - zeros) & ((1U << kWidth) - 1)) << static_cast<Uint>(i * kWidth);
  }
  return kProduct == kBits && left < 32 ? words & ((1U << left) - 1) : words;
}

}  // namespace
