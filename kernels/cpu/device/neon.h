// Arm's instructions, for instructions.h and arithmetic.h. They are inline assembly, since
// <arm_neon.h> is slow to parse, and since a compiler may turn an indexed lane into a broadcast.
// The loads and multiplies of inner loops are volatile, so they stay in the order of the source.
#pragma once

#include "kernels/cpu/device/vector.h"

#if HONE_NEON
namespace {
namespace neon {

using Halves = Vector<unsigned short, 4>;

// From the low elements of `narrow`.
template <class Wide, class Narrow, class V>
HONE_INLINE Uints widen(V narrow) {
  constexpr bool kSigned = static_cast<Narrow>(-1) < 0;
  Uints wide;
  if constexpr (sizeof(Narrow) == 2) {
    __asm__("uxtl %0.4s, %1.4h" : "=w"(wide) : "w"(narrow));
    return wide;
  }
  if constexpr (kSigned) __asm__("sxtl %0.8h, %1.8b" : "=w"(wide) : "w"(narrow));
  if constexpr (!kSigned) __asm__("uxtl %0.8h, %1.8b" : "=w"(wide) : "w"(narrow));
  if constexpr (sizeof(Wide) == 4) __asm__("sxtl %0.4s, %1.4h" : "=w"(wide) : "w"(wide));
  return wide;
}

// Loads 4, 8 or 16 bytes, and then zeros. A compiler would pair two of these, and an in-order core
// issues nothing beside a paired load.
template <class V, Index Count = 16>
HONE_INLINE V load_unpaired(const void* from) {
  typedef float Part __attribute__((vector_size(Count), aligned(1), may_alias));
  const Part& part = *static_cast<const Part*>(from);
  V vector;
  if constexpr (Count == 4) __asm__ volatile("ldr %s0, %1" : "=w"(vector) : "m"(part));
  if constexpr (Count == 8) __asm__ volatile("ldr %d0, %1" : "=w"(vector) : "m"(part));
  if constexpr (Count == 16) __asm__ volatile("ldr %q0, %1" : "=w"(vector) : "m"(part));
  return vector;
}

// Loads 16 bytes into the register that `vector` has, or GCC would take another and run out.
template <class V>
HONE_INLINE void reload(V& vector, const void* from) {
  __asm__ volatile("ldr %q0, %1" : "+w"(vector) : "m"(*static_cast<const UnalignedVec*>(from)));
}

// Gives the first eight bytes less those of `zeros`, as int16.
template <bool Signed>
HONE_INLINE Uints widened_less(Uints bytes, Uints zeros) {
  if constexpr (Signed) __asm__ volatile("ssubl %0.8h, %0.8b, %1.8b" : "+w"(bytes) : "w"(zeros));
  if constexpr (!Signed) __asm__ volatile("usubl %0.8h, %0.8b, %1.8b" : "+w"(bytes) : "w"(zeros));
  return bytes;
}

// Gives the low half of each lane of `first`, and then of `second`.
HONE_INLINE Uints low_halves(Uints first, Uints second) {
  __asm__ volatile("uzp1 %0.8h, %0.8h, %1.8h" : "+w"(first) : "w"(second));
  return first;
}

// The low half of each lane.
HONE_INLINE Halves low_halves(Uints words) {
  Halves halves;
  __asm__("xtn %0.4h, %1.4s" : "=w"(halves) : "w"(words));
  return halves;
}

HONE_INLINE Uint low_bytes(Uints words) {
  Vector<Uint, 2> bytes;
  __asm__("xtn %0.8b, %1.8h" : "=w"(bytes) : "w"(low_halves(words)));
  return bytes[0];
}

template <class V>
HONE_INLINE Vec floats_of_halves(V halves) {
  Vec values;
  __asm__("fcvtl %0.4s, %1.4h" : "=w"(values) : "w"(halves));
  return values;
}

HONE_INLINE Vec floats_of_last_halves(Vec halves) {
  Vec values;
  __asm__("fcvtl2 %0.4s, %1.8h" : "=w"(values) : "w"(halves));
  return values;
}

HONE_INLINE Halves halves_of_floats(Vec values) {
  Halves halves;
  __asm__("fcvtn %0.4h, %1.4s" : "=w"(halves) : "w"(values));
  return halves;
}

// The low halves of the four lanes, and then their high halves.
HONE_INLINE Uints halves_apart(Uints words) {
  constexpr Uints kBytes = {0x05040100, 0x0d0c0908, 0x07060302, 0x0f0e0b0a};
  __asm__("tbl %0.16b, {%1.16b}, %2.16b" : "=w"(words) : "w"(words), "w"(kBytes));
  return words;
}

// Each of these adds to the lanes of `sum` the products of one lane of `words` with those of `b`.

template <Index Lane>
HONE_INLINE Vec multiply_lane(Vec words, Vec b, Vec sum) {
  __asm__ volatile("fmla %0.4s, %1.4s, %2.s[%c3]" : "+w"(sum) : "w"(b), "w"(words), "i"(Lane));
  return sum;
}

// These two take the low or the high `Part` of the words, and `b` has its halves apart. Only the
// first 16 registers can give a lane of 16 bits.
template <Index Lane, Index Part>
HONE_INLINE Uints multiply_shorts_lane(Uints words, Uints b, Uints sum) {
  if constexpr (Part == 0)
    __asm__ volatile("smlal %0.4s, %1.4h, %2.h[%c3]"
                     : "+w"(sum)
                     : "w"(b), "x"(words), "i"(2 * Lane));
  if constexpr (Part == 1)
    __asm__ volatile("smlal2 %0.4s, %1.8h, %2.h[%c3]"
                     : "+w"(sum)
                     : "w"(b), "x"(words), "i"(2 * Lane + 1));
  return sum;
}

template <Index Lane, Index Part>
HONE_INLINE Vec multiply_halves_lane(Uints words, Uints b, Vec sum) {
  if constexpr (Part == 0)
    __asm__ volatile("fmlal %0.4s, %1.4h, %2.h[%c3]"
                     : "+w"(sum)
                     : "w"(b), "x"(words), "i"(2 * Lane));
  if constexpr (Part == 1)
    __asm__ volatile("fmlal2 %0.4s, %1.4h, %2.h[%c3]"
                     : "+w"(sum)
                     : "w"(b), "x"(words), "i"(2 * Lane + 1));
  return sum;
}

// `b` and `sums` are eight f16 each, and the lane has one in its low half.
template <Index Lane>
HONE_INLINE Vec multiply_in_halves_lane(Uints words, Uints b, Vec sums) {
  __asm__ volatile("fmla %0.8h, %1.8h, %2.h[%c3]" : "+w"(sums) : "w"(b), "x"(words), "i"(2 * Lane));
  return sums;
}

template <Index Lane>
HONE_INLINE Uints dot_bytes_lane(Uints words, Uints b, Uints sum) {
  __asm__ volatile("sdot %0.4s, %1.16b, %2.4b[%c3]" : "+w"(sum) : "w"(b), "w"(words), "i"(Lane));
  return sum;
}

// These take lane by lane.

// A sum that the compiler knows to be zero is not read, and so need not be cleared.
template <class V>
HONE_INLINE bool is_known_zero(V sum) {
  const auto halves = as<Vector<long, 2>>(sum);
  return known_equal(halves[0] | halves[1], 0);
}

HONE_INLINE Vec multiply_add(Vec a, Vec b, Vec sum) {
  if (is_known_zero(sum)) {
    __asm__ volatile("fmul %0.4s, %1.4s, %2.4s" : "=w"(sum) : "w"(a), "w"(b));
    return sum;
  }
  __asm__ volatile("fmla %0.4s, %1.4s, %2.4s" : "+w"(sum) : "w"(a), "w"(b));
  return sum;
}

// It takes the first four int16 of each, or for `Part` 1 the last four.
template <Index Part>
HONE_INLINE Uints multiply_shorts(Uints a, Uints b, Uints sum) {
  if (is_known_zero(sum)) {
    if constexpr (Part == 0)
      __asm__ volatile("smull %0.4s, %1.4h, %2.4h" : "=w"(sum) : "w"(a), "w"(b));
    if constexpr (Part == 1)
      __asm__ volatile("smull2 %0.4s, %1.8h, %2.8h" : "=w"(sum) : "w"(a), "w"(b));
    return sum;
  }
  if constexpr (Part == 0)
    __asm__ volatile("smlal %0.4s, %1.4h, %2.4h" : "+w"(sum) : "w"(a), "w"(b));
  if constexpr (Part == 1)
    __asm__ volatile("smlal2 %0.4s, %1.8h, %2.8h" : "+w"(sum) : "w"(a), "w"(b));
  return sum;
}

template <Index PerWord>
HONE_INLINE Uints dot_shorts(Uints a, Uints b, Uints sum) {
  if constexpr (PerWord == 1) {
    __asm__("smlal %0.4s, %1.4h, %2.4h" : "+w"(sum) : "w"(low_halves(a)), "w"(low_halves(b)));
  } else {
    __asm__("smlal %0.4s, %1.4h, %2.4h\n\tsmlal2 %0.4s, %1.8h, %2.8h"
            : "+&w"(sum)
            : "w"(halves_apart(a)), "w"(halves_apart(b)));
  }
  return sum;
}

template <bool SignedA>
HONE_INLINE Uints dot_bytes(Uints a, Uints b, Uints sum) {
  if constexpr (SignedA) __asm__("sdot %0.4s, %1.16b, %2.16b" : "+w"(sum) : "w"(a), "w"(b));
  if constexpr (!SignedA) __asm__("usdot %0.4s, %1.16b, %2.16b" : "+w"(sum) : "w"(a), "w"(b));
  return sum;
}

HONE_INLINE Uints dot_bits(Uints a, Uints b, Uints sum) {
  Uints both;
#if defined(__ARM_FEATURE_DOTPROD)
  __asm__("and %1.16b, %2.16b, %3.16b\n\tcnt %1.16b, %1.16b\n\tudot %0.4s, %1.16b, %4.16b"
          : "+w"(sum), "=&w"(both)
          : "w"(a), "w"(b), "w"(splat(0x01010101U)));
#else
  __asm__(
      "and %1.16b, %2.16b, %3.16b\n\tcnt %1.16b, %1.16b\n\tuaddlp %1.8h, %1.16b\n\tuadalp %0.4s, "
      "%1.8h"
      : "+w"(sum), "=&w"(both)
      : "w"(a), "w"(b));
#endif
  return sum;
}

// Two rows of eight bytes by two columns. The sums are those of the first row, then the second's.
template <bool SignedRows>
HONE_INLINE Uints multiply_matrices(Uints rows, Uints columns, Uints sums) {
  if constexpr (SignedRows)
    __asm__("smmla %0.4s, %1.16b, %2.16b" : "+w"(sums) : "w"(rows), "w"(columns));
  if constexpr (!SignedRows)
    __asm__("usmmla %0.4s, %1.16b, %2.16b" : "+w"(sums) : "w"(rows), "w"(columns));
  return sums;
}

// This does the same with four bf16, and sums of floats.
HONE_INLINE Uints multiply_bf16_matrices(Uints rows, Uints columns, Uints sums) {
  __asm__("bfmmla %0.4s, %1.8h, %2.8h" : "+w"(sums) : "w"(rows), "w"(columns));
  return sums;
}

}  // namespace neon
}  // namespace
#endif
