// Arm's instructions, for instructions.h and arithmetic.h. They are inline assembly, since
// <arm_neon.h> is slow to parse, and since a compiler may turn an indexed lane into a broadcast.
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

// A compiler would pair two of these, and an in-order core issues nothing beside a paired load.
template <class V, class T>
HONE_INLINE V load_unpaired(const T* from) {
  V vector;
  __asm__("ldr %q0, %1" : "=w"(vector) : "m"(*reinterpret_cast<const char(*)[16]>(from)));
  return vector;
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
  __asm__("fmla %0.4s, %1.4s, %2.s[%c3]" : "+w"(sum) : "w"(b), "w"(words), "i"(Lane));
  return sum;
}

// `b` has its halves apart. Only the first 16 registers can give an int16.
template <Index Lane, Index PerWord>
HONE_INLINE Uints dot_shorts_lane(Uints words, Uints b, Uints sum) {
  __asm__("smlal %0.4s, %1.4h, %2.h[%c3]" : "+w"(sum) : "w"(b), "x"(words), "i"(2 * Lane));
  if constexpr (PerWord == 2)
    __asm__("smlal2 %0.4s, %1.8h, %2.h[%c3]" : "+w"(sum) : "w"(b), "x"(words), "i"(2 * Lane + 1));
  return sum;
}

template <Index Lane>
HONE_INLINE Uints dot_bytes_lane(Uints words, Uints b, Uints sum) {
  __asm__("sdot %0.4s, %1.16b, %2.4b[%c3]" : "+w"(sum) : "w"(b), "w"(words), "i"(Lane));
  return sum;
}

// These take lane by lane.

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

}  // namespace neon
}  // namespace
#endif
