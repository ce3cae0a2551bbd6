// What every device source starts from. Kernels include no standard header, to build quickly.
#pragma once

#include "constants.h"

#define HONE_INLINE __attribute__((always_inline)) inline
#define HONE_INLINED __attribute__((always_inline))  // For a lambda.
#define HONE_UNROLL _Pragma("GCC unroll 64")
#define HONE_ROLLED _Pragma("GCC unroll 1")

// Each kernel is one translation unit with its own constants, and an export links several.
namespace {

using Index = long;
using Uint = unsigned;

constexpr Index min(Index a, Index b) { return a < b ? a : b; }
constexpr Index max(Index a, Index b) { return a > b ? a : b; }
constexpr Index clamp(Index value, Index least, Index most) { return min(max(value, least), most); }
constexpr Index ceil_div(Index value, Index step) { return (value + step - 1) / step; }
constexpr Index round_up(Index value, Index step) { return ceil_div(value, step) * step; }
constexpr Index gcd(Index a, Index b) { return b == 0 ? a : gcd(b, a % b); }

// Whether the compiler can see that they are equal.
HONE_INLINE bool known_equal(Index a, Index b) { return __builtin_constant_p(a) && a == b; }

// Gives the size at a place among those of a call, or `fixed` if that place is negative.
template <Index At>
HONE_INLINE Index chosen(const void* sizes, Index fixed) {
  if constexpr (At < 0) return fixed;
  return static_cast<const Index*>(sizes)[At < 0 ? 0 : At];
}

// One value, at any alignment and whatever type its bytes were written as.
template <class T>
HONE_INLINE T read(const T* from) {
  T value;
  __builtin_memcpy(&value, static_cast<const void*>(from), sizeof value);
  return value;
}
template <class T>
HONE_INLINE void write(T* to, T value) {
  __builtin_memcpy(static_cast<void*>(to), &value, sizeof value);
}

template <bool First, class A, class B>
struct Choice {
  using Type = A;
};
template <class A, class B>
struct Choice<false, A, B> {
  using Type = B;
};
template <bool First, class A, class B>
using Either = typename Choice<First, A, B>::Type;

template <Index Value>
struct Constant {
  static constexpr Index kValue = Value;
};

// A loop whose counter is a template argument: calls body(Constant<i>) for each i below `End`.
template <Index End, Index Begin = 0, class Body>
HONE_INLINE void count_to(Body body) {
  if constexpr (Begin < End) {
    body(Constant<Begin>{});
    count_to<End, Begin + 1>(body);
  }
}

}  // namespace
