// The instructions for types narrower than 32 bits.
//
// On x86 most are inline assembly: their builtins have other names and types in each compiler, and
// GCC copies the accumulator round every one of its own dot products.
#pragma once

#include "kernels/cpu/device/neon.h"

namespace {

template <Index Count>
using Bytes = Vector<unsigned char, Count>;

// Touches only bytes `begin` to `end`; the others load as zero.
template <Index Count>
HONE_INLINE Bytes<Count> load_bytes(const void* from, Index begin, Index end) {
  Bytes<Count> bytes{};
  if (known_equal(begin, 0) && known_equal(end, Count)) {
    __builtin_memcpy(&bytes, from, Count);
    return bytes;
  }
#if HONE_X86_BITS == 512
  const unsigned long mask = end > begin ? ~0UL >> (64 - (end - begin)) << begin : 0;
  __asm__("vmovdqu8 %1, %0%{%2%}%{z%}"
          : "=v"(bytes)
          : "m"(*static_cast<const char(*)[Count]>(from)), "Yk"(mask));
#else
  if constexpr (Count >= 16) {
    // Through a register, since loading a vector that was just stored in parts stalls.
    if (known_equal(begin, 0) && __builtin_constant_p(end) && end <= 8) {
      unsigned long low = 0;
      __builtin_memcpy(&low, from, end);
      return as<Bytes<Count>>(Vector<unsigned long, Count / 8>{low});
    }
  }
  if (end - begin == Count) {
    __builtin_memcpy(&bytes, from, Count);
  } else if (end > begin) {
    __builtin_memcpy(reinterpret_cast<char*>(&bytes) + begin,
                     static_cast<const char*>(from) + begin, end - begin);
  }
#endif
  return bytes;
}

// Touches only the first `count` bytes.
template <class V>
HONE_INLINE void store_bytes(void* to, V bytes, Index count) {
  if (count == sizeof bytes) {
    __builtin_memcpy(to, &bytes, sizeof bytes);
    return;
  }
#if HONE_X86_BITS == 512
  __asm__("vmovdqu8 %1, %0%{%2%}"
          : "+m"(*static_cast<char(*)[sizeof bytes]>(to))
          : "v"(bytes), "Yk"((1UL << count) - 1));
#else
  __builtin_memcpy(to, &bytes, count);
#endif
}

// A vector of `Wide` from elements `begin` to `end` of a narrower type, with zeros elsewhere.
template <class Wide, class Narrow>
HONE_INLINE Uints load_widened(const Narrow* from, Index begin, Index end) {
  [[maybe_unused]] constexpr Index kCount = sizeof(Uints) / sizeof(Wide);
  constexpr Index kSize = sizeof(Narrow);
#if HONE_NEON
  return neon::widen<Wide, Narrow>(load_bytes<16>(from, begin * kSize, end * kSize));
#elif HONE_X86_BITS == 0
  const auto narrow =
      as<Vector<Narrow, kCount>>(load_bytes<kCount * kSize>(from, begin * kSize, end * kSize));
  return as<Uints>(__builtin_convertvector(narrow, Vector<Wide, kCount>));
#else
  constexpr bool kSigned = static_cast<Narrow>(-1) < 0;
  Uints wide;
  if (known_equal(begin, 0) && known_equal(end, kCount)) {
    // Some processors are slower to widen a register.
    const auto& bytes = *reinterpret_cast<const char(*)[kCount * kSize]>(from);
    if constexpr (kSize == 2) {
      __asm__("vpmovzxwd %1, %0" : "=v"(wide) : "m"(bytes));
    } else if constexpr (sizeof(Wide) == 4 && kSigned) {
      __asm__("vpmovsxbd %1, %0" : "=v"(wide) : "m"(bytes));
    } else if constexpr (sizeof(Wide) == 4) {
      __asm__("vpmovzxbd %1, %0" : "=v"(wide) : "m"(bytes));
    } else if constexpr (kSigned) {
      __asm__("vpmovsxbw %1, %0" : "=v"(wide) : "m"(bytes));
    } else {
      __asm__("vpmovzxbw %1, %0" : "=v"(wide) : "m"(bytes));
    }
    return wide;
  }
  const auto narrow = load_bytes<max(16, kCount * kSize)>(from, begin * kSize, end * kSize);
  if constexpr (kSize == 2) {
    __asm__("vpmovzxwd %1, %0" : "=v"(wide) : "v"(narrow));
  } else if constexpr (sizeof(Wide) == 2 && kSigned) {
    __asm__("vpmovsxbw %1, %0" : "=v"(wide) : "v"(narrow));
  } else if constexpr (sizeof(Wide) == 2) {
    __asm__("vpmovzxbw %1, %0" : "=v"(wide) : "v"(narrow));
  } else if constexpr (kSigned) {
    __asm__("vpmovsxbd %1, %0" : "=v"(wide) : "v"(narrow));
  } else {
    __asm__("vpmovzxbd %1, %0" : "=v"(wide) : "v"(narrow));
  }
  return wide;
#endif
}

#if HONE_X86_BITS == 256
// Lane i gets the pair numbered Pattern::word(i) of eight bytes, widened to two int16. Unlike a
// widening load and a shuffle, this moves nothing between the halves of a register, which is slow.
template <class Pattern, class Narrow, int... Lane>
HONE_INLINE Uints load_pairs(const Narrow* from, LaneList<Lane...>) {
  constexpr bool kSigned = static_cast<Narrow>(-1) < 0;
  constexpr Uints kPlaces = {
      static_cast<Uint>(kSigned ? 0x01800080 + Pattern::word(Lane) * 0x02000200
                                : 0x80018000 + Pattern::word(Lane) * 0x00020002)...};
  const auto eight = read(reinterpret_cast<const long*>(from)) + Vector<long, 4>{};
  const auto shorts = as<Vector<short, 16>>(
      __builtin_ia32_pshufb256(as<Vector<char, 32>>(eight), as<Vector<char, 32>>(kPlaces)));
  return as<Uints>(kSigned ? shorts >> 8 : shorts);
}
#endif

// Puts each element of 16 bits in the high half of a lane.
HONE_INLINE Uints load_high_halves(const unsigned short* from, Index begin, Index end) {
#if HONE_X86_BITS == 256
  if (known_equal(begin, 0) && known_equal(end, kLanes)) {
    // This takes one shuffle, where widening and shifting would take two of the multiplier's turns.
    // Its pattern stays in memory, since a tile has no register to spare.
    static constexpr Ints kPlaces = {0x01008080, 0x03028080, 0x05048080, 0x07068080,
                                     0x09088080, 0x0b0a8080, 0x0d0c8080, 0x0f0e8080};
    Uints values;
    __asm__("vbroadcasti128 %1, %0\n\tvpshufb %2, %0, %0"
            : "=&x"(values)
            : "m"(*reinterpret_cast<const char(*)[16]>(from)), "m"(kPlaces));
    return values;
  }
#endif
#if HONE_X86_BITS == 512 && !defined(__clang__)
  // This takes one shuffle, where widening and shifting would take two turns. Clang 19 names the
  // wrong register for the modifier `g`, here and in store_high_halves.
  Uints values;
  __asm__("vpermw %g1, %2, %0%{%3%}%{z%}"
          : "=v"(values)
          : "v"(load_bytes<2 * kLanes>(from, 2 * begin, 2 * end)), "v"(kLaneNumbers << 16),
            "Yk"(0xaaaaaaaaU));
  return values;
#else
  return load_widened<int>(from, begin, end) << 16;
#endif
}

// Stores the low bits of the first `count` lanes.
template <class Narrow>
HONE_INLINE void store_narrowed(Narrow* to, Uints values, Index count) {
  constexpr Index kSize = sizeof(Narrow);
#if HONE_X86_BITS == 512
  Bytes<kLanes * kSize> narrow;
  if constexpr (kSize == 2) {
    __asm__("vpmovdw %1, %0" : "=v"(narrow) : "v"(values));
  } else {
    __asm__("vpmovdb %1, %0" : "=v"(narrow) : "v"(values));
  }
  store_bytes(to, narrow, count * kSize);
#elif HONE_X86_BITS == 256
  const Ints low = as<Ints>(values & (kSize == 2 ? 0xffff : 0xff));
  const auto shorts = __builtin_ia32_packusdw128(__builtin_ia32_vextractf128_si256(low, 0),
                                                 __builtin_ia32_vextractf128_si256(low, 1));
  if constexpr (kSize == 2) return store_bytes(to, shorts, count * kSize);
  store_bytes(to, as<Vector<long, 2>>(__builtin_ia32_packuswb128(shorts, shorts))[0], count);
#elif HONE_NEON
  if constexpr (kSize == 2) return store_bytes(to, neon::low_halves(values), count * kSize);
  store_bytes(to, neon::low_bytes(values), count);
#else
  store_bytes(to, __builtin_convertvector(values, Vector<Narrow>), count * kSize);
#endif
}

HONE_INLINE void store_high_halves(unsigned short* to, Uints values, Index count) {
#if HONE_X86_BITS == 256
  const auto quads = as<Vector<long, 4>>(
      __builtin_ia32_pshufb256(as<Vector<char, 32>>(values),
                               as<Vector<char, 32>>(kLaneNumbers % 2 * 0x08080808 + 0x07060302)));
  Vector<long, 4> joined;
  __asm__("vpermq $8, %1, %0" : "=x"(joined) : "x"(quads));
  store_bytes(to, __builtin_ia32_vextractf128_si256(as<Ints>(joined), 0), 2 * count);
#elif HONE_X86_BITS == 512 && !defined(__clang__)
  Bytes<2 * kLanes> halves;
  __asm__("vpermw %1, %2, %g0" : "=v"(halves) : "v"(values), "v"(kLaneNumbers * 0x40004 + 0x30001));
  store_bytes(to, halves, 2 * count);
#else
  store_narrowed(to, values >> 16, count);
#endif
}

// Each of these adds to a lane of `sum` the products of what the same lanes of `a` and `b` hold.
// None of them saturates.

// Four bytes by four signed ones. Only Arm takes signed ones for `a`.
template <bool SignedA>
HONE_INLINE Uints dot_bytes(Uints a, Uints b, Uints sum) {
#if HONE_NEON
  sum = neon::dot_bytes<SignedA>(a, b, sum);
#elif defined(__AVX512VNNI__) && LANES == 16
  __asm__("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
#elif defined(__AVXVNNI__) && LANES == 8
  __asm__("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum) : "x"(a), "x"(b));
#else
  for (Uint shift = 0; shift < 32; shift += 8)
    sum += (a << shift >> 24) * as<Uints>(as<Ints>(b << shift) >> 24);
#endif
  return sum;
}

// Two bf16 by two.
HONE_INLINE Vec dot_bf16(Uints a, Uints b, Vec sum) {
#if defined(__AVX512BF16__) && LANES == 16
  __asm__("vdpbf16ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
#else
  sum += as<Vec>(a & 0xffff0000) * as<Vec>(b & 0xffff0000);
  sum += as<Vec>(a << 16) * as<Vec>(b << 16);
#endif
  return sum;
}

// Two int16 by two. With one to a word, the high half of `a` or of `b` is zero.
template <Index PerWord>
HONE_INLINE Uints dot_shorts(Uints a, Uints b, Uints sum) {
#if HONE_NEON
  sum = neon::dot_shorts<PerWord>(a, b, sum);
#elif defined(__AVX512VNNI__) && LANES == 16
  __asm__("vpdpwssd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
#elif defined(__AVXVNNI__) && LANES == 8
  __asm__("%{vex%} vpdpwssd %2, %1, %0" : "+x"(sum) : "x"(a), "x"(b));
#elif HONE_X86_BITS > 0
  Uints pairs;
  __asm__("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0" : "+v"(sum), "=&v"(pairs) : "v"(a), "v"(b));
#else
  const auto high = [](Uints pairs) { return as<Ints>(pairs) >> 16; };
  sum += as<Uints>(high(a) * high(b) + high(a << 16) * high(b << 16));
#endif
  return sum;
}

// 32 bits by 32.
HONE_INLINE Uints dot_bits(Uints a, Uints b, Uints sum) {
#if HONE_NEON
  sum = neon::dot_bits(a, b, sum);
#elif defined(__AVX512VPOPCNTDQ__) && LANES == 16
  Uints both;
  __asm__("vpandd %3, %2, %1\n\tvpopcntd %1, %1\n\tvpaddd %1, %0, %0"
          : "+v"(sum), "=&v"(both)
          : "v"(a), "v"(b));
#elif HONE_X86_BITS > 0
  // Looks up the count of each half of a byte, and adds up each lane's four bytes.
  const Ints quarter = kLaneNumbers % 4;
  const Uints counts = splat(0x02010100U) + as<Uints>((quarter + 1) / 2 * 0x01010101);
  const Uints both = a & b;
  Uints low = both & 0x0f0f0f0f;
  Uints high = both >> 4 & 0x0f0f0f0f;
  __asm__(
      "vpshufb %1, %3, %1\n\tvpshufb %2, %3, %2\n\tvpaddb %2, %1, %1\n\t"
      "vpmaddubsw %4, %1, %1\n\tvpmaddwd %5, %1, %1\n\tvpaddd %1, %0, %0"
      : "+v"(sum), "+&v"(low), "+&v"(high)
      : "v"(counts), "v"(splat(0x01010101U)), "v"(splat(0x00010001U)));
#else
  Uints bits = a & b;
  bits -= bits >> 1 & 0x55555555;
  bits = (bits & 0x33333333) + (bits >> 2 & 0x33333333);
  bits = (bits + (bits >> 4)) & 0x0f0f0f0f;
  bits += bits >> 8;
  sum += (bits + (bits >> 16)) & 0x3f;
#endif
  return sum;
}

// From the f16 in the low half of each lane.
HONE_INLINE Vec halves_to_floats(Uints halves) {
  const Uints size = halves & 0x7fff;
  const Uints normal = (size << 13) + (size >= 0x7c00 ? splat(224U << 23) : splat(112U << 23));
  const Uints tiny = as<Uints>(to_floats(size) * 0x1p-24F);
  return as<Vec>((size < 0x400 ? tiny : normal) | (halves & 0x8000) << 16);
}

HONE_INLINE Vec load_halves(const unsigned short* from, Index begin, Index end) {
#if HONE_X86_BITS > 0
  Vec values;
  if (known_equal(begin, 0) && known_equal(end, kLanes)) {
    // Some processors are slower to widen a register.
    __asm__("vcvtph2ps %1, %0"
            : "=v"(values)
            : "m"(*reinterpret_cast<const char(*)[2 * kLanes]>(from)));
    return values;
  }
  __asm__("vcvtph2ps %1, %0"
          : "=v"(values)
          : "v"(load_bytes<2 * kLanes>(from, 2 * begin, 2 * end)));
  return values;
#elif HONE_NEON
  return neon::floats_of_halves(load_bytes<16>(from, 2 * begin, 2 * end));
#else
  return halves_to_floats(load_widened<Uint>(from, begin, end));
#endif
}

// Rounds to the nearest, ties to even.
HONE_INLINE void store_halves(unsigned short* to, Vec values, Index count) {
#if HONE_X86_BITS > 0
  Bytes<2 * kLanes> halves;
  __asm__("vcvtps2ph $0, %1, %0" : "=v"(halves) : "v"(values));
  store_bytes(to, halves, 2 * count);
#elif HONE_NEON
  store_bytes(to, neon::halves_of_floats(values), 2 * count);
#else
  const Uints size = as<Uints>(values) & 0x7fffffff;
  const Uints normal = (size - (112U << 23) + 0xfff + (size >> 13 & 1)) >> 13;
  // The last digit of a float just over one half is worth as much as that of a subnormal f16.
  const Uints tiny = as<Uints>(as<Vec>(size) + 0.5F) - as<Uints>(splat(0.5F));
  const Uints huge = size > 0x7f800000 ? splat(0x7e00U) : splat(0x7c00U);
  const Uints halves = size < 113U << 23 ? tiny : size < 143U << 23 ? normal : huge;
  store_narrowed(to, halves | (as<Uints>(values) >> 16 & 0x8000), count);
#endif
}

}  // namespace
