// Elementary functions of vectors, each within a few roundings. NaN passes through them. The
// polynomials are minimax fits over the ranges that their comments give.
#pragma once

#include "kernels/cpu/device/vector.h"

namespace {

constexpr float kInfinity = __builtin_inff();
constexpr float kLog2OfE = 1.44269504F;
// The first part of ln 2 has so few digits that its multiples are exact.
constexpr float kLn2High = 0.693359375F;
constexpr float kLn2Low = -2.12194440e-4F;

// A polynomial is one long chain, and a processor looks too few instructions ahead to overlap
// several. So the functions that matter also take a few vectors, whose steps then alternate.
template <Index Count>
struct Several {
  Vec parts[Count];
};
constexpr Index kSeveral = 4;

template <class Apply, class... More>
HONE_INLINE Vec each(Apply apply, Vec first, More... more) {
  return apply(first, more...);
}
template <class Apply, Index Count, class... More>
HONE_INLINE Several<Count> each(Apply apply, Several<Count> first, More... more) {
  HONE_UNROLL for (Index i = 0; i < Count; ++i) first.parts[i] =
      apply(first.parts[i], more.parts[i]...);
  return first;
}

// The highest term comes first.
template <class V, Index Count>
HONE_INLINE V polynomial(V x, const float (&terms)[Count]) {
  V sum = each([&](Vec) HONE_INLINED { return splat(terms[0]); }, x);
  HONE_UNROLL for (Index i = 1; i < Count; ++i) {
    sum = each([&](Vec so_far, Vec own)
                   HONE_INLINED { return multiply_add(so_far, own, splat(terms[i])); },
               sum, x);
  }
  return sum;
}

HONE_INLINE Vec size_of(Vec x) { return as<Vec>(as<Uints>(x) & 0x7fffffff); }
HONE_INLINE Vec with_sign_of(Vec size, Vec x) {
  return as<Vec>(as<Uints>(size) | (as<Uints>(x) & 0x80000000));
}

// Adding this to a small float leaves its nearest whole number n in the low bits, as the exponent
// of 2^n.
constexpr float kExponentRounder = kRounder + 127;
HONE_INLINE Vec power_in(Vec rounded) { return as<Vec>(as<Uints>(rounded) << 23); }

// Gives 2^x for x from -127, where it is 0, to 128, where it is infinite. The fit is from -1/2 to
// 1/2.
template <class V>
HONE_INLINE V power_of_two(V x) {
  const V rounded = each([](Vec own) HONE_INLINED { return own + kExponentRounder; }, x);
  const V rest = each(
      [](Vec own, Vec whole) HONE_INLINED { return own - (whole - kExponentRounder); }, x, rounded);
  return each([](Vec whole, Vec factor) HONE_INLINED { return power_in(whole) * factor; }, rounded,
              polynomial(rest, {0.00132647238F, 0.00967151858F, 0.0555073395F, 0.240222424F,
                                0.693147004F, 1}));
}

// Writes e^x as 2^n (1 + fraction), and keeps 2^(n - Less) in `power`. The fit is up to half of ln
// 2 either way.
template <int Less>
HONE_INLINE Vec reduce_exponential(Vec x, Vec& power) {
  const Vec rounded = x * kLog2OfE + (kExponentRounder - Less);
  const Vec n = rounded - (kExponentRounder - Less);
  const Vec r = x - n * kLn2High - n * kLn2Low;
  power = power_in(rounded);
  return r + r * r *
                 polynomial(
                     r, {0.00138825225F, 0.00836652238F, 0.0416672006F, 0.166665435F, 0.49999997F});
}

// The clamps are where the exponent's bits make zero and infinity. A result below 2^-125 is zero.
HONE_INLINE Vec exponential(Vec x) {
  Vec half_power;
  const Vec fraction = reduce_exponential<1>(at_most(at_least(x, -87.3F), 89.4F), half_power);
  return (fraction * 2 + 2) * half_power;
}

HONE_INLINE Vec exponential_less_one(Vec x) {
  Vec half_power;
  const Vec fraction = reduce_exponential<1>(at_most(at_least(x, -20), 89), half_power);
  return (fraction * half_power + (half_power - 0.5F)) * 2;
}

// Writes x as 2^n m, with m within a factor of root 2 of 1, and takes the series of
// 2 atanh((m - 1) / (m + 1)).
HONE_INLINE Vec logarithm(Vec x) {
  const Ints is_subnormal = x < 0x1p-126F;
  const Uints bits = as<Uints>(is_subnormal ? x * 0x1p23F : x);
  const Uints exponent = as<Uints>(as<Ints>(bits - 0x3f3504f3) >> 23);
  const Vec m = as<Vec>(bits - (exponent << 23));
  const Vec n = to_floats(exponent - (as<Uints>(is_subnormal) & 23));
  const Vec s = (m - 1) / (m + 1);
  const Vec rest = s * s * s * polynomial(s * s, {2.0F / 9, 2.0F / 7, 2.0F / 5, 2.0F / 3});
  const Vec usual = n * kLn2High + (s + s + (rest + n * kLn2Low));
  const Vec special = x == 0 ? splat(-kInfinity) : x < 0 ? splat(__builtin_nanf("")) : x;
  return ((x > 0) & (x < kInfinity)) ? usual : special;
}

// The second term makes up for the rounding of the sum.
HONE_INLINE Vec logarithm_of_one_plus(Vec x) {
  const Vec sum = x + 1;
  return logarithm(sum) + (((sum > 0) & (sum < 0x1p24F)) ? (x - (sum - 1)) / sum : Vec{});
}

HONE_INLINE Vec hyperbolic_tangent(Vec x) {
  const Vec grown = exponential_less_one(at_most(size_of(x), 10) * 2);
  return with_sign_of(grown / (grown + 2), x);
}

// One fit is of erf up to 1, and the other of the logarithm of erfc from 1 to 4.
HONE_INLINE Vec error_function(Vec x) {
  const Vec size = at_most(size_of(x), 4);
  const Vec near =
      size * polynomial(size * size, {7.8537887e-05F, -0.000801017391F, 0.00518832542F,
                                      -0.026853811F, 0.112835854F, -0.37612626F, 1.12837911F});
  const Vec tail = polynomial(size, {0.000185576515F, -0.00293963286F, 0.0218054261F, -0.103037603F,
                                     -0.638225377F, -1.12704027F, -0.000353674579F});
  return with_sign_of(size < 1 ? near : 1 - power_of_two(tail * kLog2OfE), x);
}

// The normal distribution, within 1e-7. The fit is of the binary logarithm of its tail up to 6.5,
// and falls ever faster beyond.
template <class V>
HONE_INLINE V normal_below(V x) {
  const V exponent =
      polynomial(each([](Vec own) HONE_INLINED { return size_of(own); }, x),
                 {-2.83490044e-06F, 3.93775481e-05F, -0.00018617959F, -0.000136937844F,
                  0.00706342189F, -0.0524961799F, -0.45920819F, -1.15110517F, -1});
  const V tail =
      power_of_two(each([](Vec own) HONE_INLINED { return at_least(own, -127); }, exponent));
  return each([](Vec own, Vec less) HONE_INLINED { return own < 0 ? less : 1 - less; }, x, tail);
}

// Gives 1 + e^-x. Rounding the exponent costs a sigmoid no more than half a rounding of 1.
template <class V>
HONE_INLINE V inverse_sigmoid(V x) {
  const V exponent =
      each([](Vec own) HONE_INLINED { return at_most(at_least(own * -kLog2OfE, -127), 128); }, x);
  return each([](Vec power) HONE_INLINED { return 1 + power; }, power_of_two(exponent));
}

}  // namespace
