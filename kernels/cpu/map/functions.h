// The functions of a map's steps, on vectors. schema/ops/map/functions.h defines them.
//
// Floats of any width are held as float32, and integers as int32 or int64. A truth value is a mask.
#pragma once

#include "kernels/cpu/device/elementary.h"
#include "kernels/cpu/device/units.h"
#include "kernels/space/device/map_functions.h"

namespace {

using Longs = Vector<long>;
template <Element E>
using Lane = Either<E <= kBf16, float, Either<E == kS64, long, int>>;
template <Element E>
using Held = Vector<Lane<E>>;

constexpr long most_of(Element e) {
  return e == kS64 ? __LONG_MAX__ : e == kS32 ? __INT_MAX__ : e == kS8 ? 127 : 255;
}
constexpr long least_of(Element e) { return e == kU8 ? 0 : -most_of(e) - 1; }

template <class V, class Apply>
HONE_INLINE V by_lane(V a, V b, Apply apply) {
  V result{};
  HONE_ROLLED for (Index lane = 0; lane < kLanes; ++lane) result[lane] = apply(a[lane], b[lane]);
  return result;
}

// Keeps a product from being fused with a later sum, which would skip its rounding.
HONE_INLINE Vec rounded_here(Vec value) {
#if HONE_X86_BITS > 0
  __asm__("" : "+v"(value));
#elif HONE_NEON
  __asm__("" : "+w"(value));
#elif defined(__FMA__) || defined(__aarch64__)
  __asm__("" : "+m"(value));
#endif
  return value;
}

HONE_INLINE Vec square_root(Vec x) {
#if HONE_X86_BITS > 0
  __asm__("vsqrtps %1, %0" : "=v"(x) : "v"(x));
  return x;
#elif HONE_NEON
  __asm__("fsqrt %0.4s, %1.4s" : "=w"(x) : "w"(x));
  return x;
#elif LANES == 4
  return __builtin_ia32_sqrtps(x);
#else
  return by_lane(x, x, [](float a, float) { return __builtin_sqrtf(a); });
#endif
}

// From 2^23 on, every float is whole.
template <Function F>
HONE_INLINE Vec whole_of(Vec x) {
  const Vec size = size_of(x);
  Vec whole = with_sign_of(size < 0x1p23F ? size + 0x1p23F - 0x1p23F : size, x);
  if constexpr (F == kFloor) whole = whole > x ? whole - 1 : whole;
  if constexpr (F == kCeil) whole = whole < x ? whole + 1 : whole;
  return with_sign_of(whole, x);
}

// These are too rare in models to have vector forms, and come from the C library.
template <Function F>
HONE_INLINE float from_library(float a, float b) {
  if constexpr (F == kMod) {
    const float rest = __builtin_fmodf(a, b);
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
  }
  if constexpr (F == kFmod) return __builtin_fmodf(a, b);
  if constexpr (F == kPow) return __builtin_powf(a, b);
  if constexpr (F == kSin) return __builtin_sinf(a);
  if constexpr (F == kCos) return __builtin_cosf(a);
  if constexpr (F == kTan) return __builtin_tanf(a);
  if constexpr (F == kAsin) return __builtin_asinf(a);
  if constexpr (F == kAcos) return __builtin_acosf(a);
  if constexpr (F == kAtan) return __builtin_atanf(a);
  if constexpr (F == kSinh) return __builtin_sinhf(a);
  if constexpr (F == kCosh) return __builtin_coshf(a);
  if constexpr (F == kAsinh) return __builtin_asinhf(a);
  if constexpr (F == kAcosh) return __builtin_acoshf(a);
  return __builtin_atanhf(a);
}

template <Function F>
HONE_INLINE Vec of_floats(Vec a, Vec b) {
  const Uints is_nan = as<Uints>(a != a);  // NOLINT(misc-redundant-expression)
  if constexpr (F == kAdd) return a + b;
  if constexpr (F == kSub) return a - b;
  if constexpr (F == kMul) return rounded_here(a * b);
  if constexpr (F == kDiv) return rounded_here(a / b);
  if constexpr (F == kMin) return as<Vec>(as<Uints>(a < b ? a : b) | is_nan);
  if constexpr (F == kMax) return as<Vec>(as<Uints>(a > b ? a : b) | is_nan);
  if constexpr (F == kNeg) return -a;
  if constexpr (F == kAbs) return size_of(a);
  if constexpr (F >= kFloor && F <= kRound) return whole_of<F>(a);
  if constexpr (F == kSqrt) return square_root(a);
  if constexpr (F == kExp) return rounded_here(exponential(a));
  if constexpr (F == kExpm1) return exponential_less_one(a);
  if constexpr (F == kLog) return logarithm(a);
  if constexpr (F == kLog1p) return logarithm_of_one_plus(a);
  if constexpr (F == kTanh) return hyperbolic_tangent(a);
  if constexpr (F == kErf) return error_function(a);
  return by_lane(a, b, from_library<F>);
}

template <Function F>
HONE_INLINE long of_two_integers(long a, long b) {
  if constexpr (F == kDiv) return b == 0 ? 0 : b == -1 ? static_cast<long>(0UL - a) : a / b;
  if constexpr (F == kPow) {
    if (b < 0) return a == 1 || a == -1 ? (b % 2 == 0 ? 1 : a) : 0;
    unsigned long power = 1;
    for (unsigned long factor = a; b > 0; b /= 2, factor *= factor)
      power *= b % 2 != 0 ? factor : 1;
    return static_cast<long>(power);
  }
  const long rest = b == 0 || b == -1 ? 0 : a % b;
  return F == kMod && rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

template <Element E>
HONE_INLINE Held<E> wrapped(Held<E> whole) {
  if constexpr (E == kS8) return as<Ints>(as<Uints>(whole) << 24) >> 24;
  if constexpr (E == kU8) return whole & 0xff;
  return whole;
}

template <Function F, Element E>
HONE_INLINE Held<E> of_integers(Held<E> a, Held<E> b) {
  using Bits = Vector<Either<E == kS64, unsigned long, Uint>>;
  const auto x = as<Bits>(a);
  const auto y = as<Bits>(b);
  if constexpr (F == kAdd || F == kSub || F == kMul || F == kNeg)
    return wrapped<E>(as<Held<E>>(F == kAdd ? x + y : F == kSub ? x - y : F == kMul ? x * y : -x));
  if constexpr (F == kAbs) return wrapped<E>(a < 0 ? as<Held<E>>(-x) : a);
  if constexpr (F == kMin) return a < b ? a : b;
  if constexpr (F == kMax) return a > b ? a : b;
  if constexpr (F >= kAnd && F <= kXor) return F == kAnd ? a & b : F == kOr ? a | b : a ^ b;
  return wrapped<E>(
      by_lane(a, b, [](long i, long j) { return static_cast<Lane<E>>(of_two_integers<F>(i, j)); }));
}

// `E` is the operands' type. A function of one value ignores the second.
template <Function F, Element E>
HONE_INLINE auto apply(Held<E> a, Held<E> b) {
  if constexpr (F >= kEq && F <= kLe) {
    return __builtin_convertvector(F == kEq ? a == b : F == kLt ? a < b : a <= b, Ints);
  } else if constexpr (E <= kBf16) {
    return of_floats<F>(a, b);
  } else {
    return of_integers<F, E>(a, b);
  }
}

template <Element E>
HONE_INLINE Held<E> choose(Ints condition, Held<E> a, Held<E> b) {
  if constexpr (E == kS64) {
    const auto mask = __builtin_convertvector(condition, Longs);
    return (a & mask) | (b & ~mask);
  } else {
    return condition < 0 ? a : b;
  }
}

template <Element To>
HONE_INLINE Held<To> saturated(Vec x) {
  x = x == x ? x : Vec{};  // NOLINT(misc-redundant-expression)
  if constexpr (To == kS8 || To == kU8) {
    return __builtin_convertvector(at_most(at_least(x, least_of(To)), most_of(To)), Ints);
  } else {
    constexpr auto kEnd = -static_cast<float>(least_of(To));
    const Ints is_over = x >= kEnd;
    const auto whole = __builtin_convertvector(is_over ? Vec{} : at_least(x, -kEnd), Held<To>);
    return choose<To>(is_over, static_cast<Lane<To>>(most_of(To)) + Held<To>{}, whole);
  }
}

template <Element From, Element To>
HONE_INLINE Held<To> cast(Held<From> x) {
  if constexpr (To == kBool) {
    return __builtin_convertvector(x != 0, Ints);
  } else if constexpr (From == kBool) {
    return cast<kS32, To>(x & 1);
  } else if constexpr (To == kF16 || To == kBf16) {
    Unit<To> halves[kLanes];
    store_as<To>(halves, __builtin_convertvector(x, Vec), kLanes);
    return load_floats<To>(halves, 0, kLanes);
  } else if constexpr (From <= kBf16 && To != kF32) {
    return saturated<To>(x);
  } else {
    return wrapped<To>(__builtin_convertvector(x, Held<To>));
  }
}

constexpr Function combination_of(Function reduction) {
  return reduction == kSum        ? kAdd
         : reduction == kProduct  ? kMul
         : reduction == kSmallest ? kMin
                                  : kMax;
}

template <Function F, Element E>
HONE_INLINE Held<E> identity() {
  if constexpr (F == kSum || F == kProduct) {
    return (F == kSum ? 0 : 1) + Held<E>{};
  } else if constexpr (E <= kBf16) {
    return splat(F == kSmallest ? kInfinity : -kInfinity);
  } else {
    return static_cast<Lane<E>>(F == kSmallest ? most_of(E) : least_of(E)) + Held<E>{};
  }
}

}  // namespace
