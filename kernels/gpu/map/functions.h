// The functions of a map's steps. schema/ops/map/functions.h defines them. The function and the
// types are constants wherever these are called, so a call leaves only its own few instructions.
#pragma once

#include "kernels/gpu/device/types.h"
#include "kernels/space/device/map_functions.h"

// Floats of any width are held in the one, and integers and truth values in the other.
typedef struct {
  float real;
  long whole;
} Value;

INLINE bool is_real(int type) { return type <= BF16; }

INLINE long most_of(int type) {
  return type == S64 ? 0x7fffffffffffffffL : type == S32 ? 0x7fffffff : type == S8 ? 127 : 255;
}
INLINE long least_of(int type) { return type == U8 ? 0 : -most_of(type) - 1; }

INLINE long wrapped(int type, long whole) {
  if (type == BOOL) return whole != 0;
  return type == S32  ? (int)whole
         : type == S8 ? (signed char)whole
         : type == U8 ? whole & 0xff
                      : whole;
}

INLINE Value read_value(int type, GLOBAL const char* array, Index at) {
  Word bits[2] = {0, 0};
  read_bytes(bits, array + at * BYTES_OF(type), BYTES_OF(type));
  const Value value = {is_real(type) ? real_of(type, bits[0]) : 0,
                       wrapped(type, (long)((unsigned long)bits[1] << 32 | bits[0]))};
  return value;
}

INLINE void write_value(int type, GLOBAL char* array, Index at, Value value) {
  const Word bits[2] = {is_real(type) ? rounded_to(type, value.real) : (Word)value.whole,
                        (Word)(value.whole >> 32)};
  write_bytes(array + at * BYTES_OF(type), bits, BYTES_OF(type));
}

// A function that the map lacks is dropped before it is inlined, which saves most of the compiling.
#define IS(used, wanted) (((long)(used) >> (wanted)&1) != 0 && function == (wanted))
#define with_sign_of_divisor(rest, b) \
  ((rest) != 0 && ((rest) < 0) != ((b) < 0) ? (rest) + (b) : (rest))

INLINE float of_reals(int function, float a, float b) {
  if (IS(REAL_FUNCTIONS, kAdd)) return a + b;
  if (IS(REAL_FUNCTIONS, kSub)) return a - b;
  if (IS(REAL_FUNCTIONS, kMul)) return rounded_product(a, b);
  if (IS(REAL_FUNCTIONS, kDiv)) return quotient(a, b);
  if (IS(REAL_FUNCTIONS, kMod)) return with_sign_of_divisor(MATHS(fmod)(a, b), b);
  if (IS(REAL_FUNCTIONS, kFmod)) return MATHS(fmod)(a, b);
  if (IS(REAL_FUNCTIONS, kPow)) return MATHS(pow)(a, b);
  if (IS(REAL_FUNCTIONS, kMin)) return is_nan(b) || b < a ? b : a;
  if (IS(REAL_FUNCTIONS, kMax)) return is_nan(b) || b > a ? b : a;
  if (IS(REAL_FUNCTIONS, kNeg)) return -a;
  if (IS(REAL_FUNCTIONS, kAbs)) return MATHS(fabs)(a);
  if (IS(REAL_FUNCTIONS, kFloor)) return MATHS(floor)(a);
  if (IS(REAL_FUNCTIONS, kCeil)) return MATHS(ceil)(a);
  if (IS(REAL_FUNCTIONS, kRound)) return MATHS(rint)(a);
  if (IS(REAL_FUNCTIONS, kSqrt)) return square_root(a);
  if (IS(REAL_FUNCTIONS, kExp)) return MATHS(exp)(a);
  if (IS(REAL_FUNCTIONS, kExpm1)) return MATHS(expm1)(a);
  if (IS(REAL_FUNCTIONS, kLog)) return MATHS(log)(a);
  if (IS(REAL_FUNCTIONS, kLog1p)) return MATHS(log1p)(a);
  if (IS(REAL_FUNCTIONS, kTanh)) return MATHS(tanh)(a);
  if (IS(REAL_FUNCTIONS, kErf)) return MATHS(erf)(a);
  if (IS(REAL_FUNCTIONS, kSin)) return MATHS(sin)(a);
  if (IS(REAL_FUNCTIONS, kCos)) return MATHS(cos)(a);
  if (IS(REAL_FUNCTIONS, kTan)) return MATHS(tan)(a);
  if (IS(REAL_FUNCTIONS, kAsin)) return MATHS(asin)(a);
  if (IS(REAL_FUNCTIONS, kAcos)) return MATHS(acos)(a);
  if (IS(REAL_FUNCTIONS, kAtan)) return MATHS(atan)(a);
  if (IS(REAL_FUNCTIONS, kSinh)) return MATHS(sinh)(a);
  if (IS(REAL_FUNCTIONS, kCosh)) return MATHS(cosh)(a);
  if (IS(REAL_FUNCTIONS, kAsinh)) return MATHS(asinh)(a);
  if (IS(REAL_FUNCTIONS, kAcosh)) return MATHS(acosh)(a);
  if (IS(REAL_FUNCTIONS, kAtanh)) return MATHS(atanh)(a);
  return 0;
}

INLINE long rest_of(long a, long b) { return b == 0 || b == -1 ? 0 : a % b; }

INLINE long power_of(long base, long exponent) {
  if (exponent < 0) return base == 1 || base == -1 ? (exponent % 2 == 0 ? 1 : base) : 0;
  unsigned long power = 1;
  for (unsigned long factor = base; exponent > 0; exponent /= 2, factor *= factor)
    power *= exponent % 2 != 0 ? factor : 1;
  return (long)power;
}

INLINE long of_integers(int function, long a, long b) {
  const unsigned long x = a;
  if (IS(WHOLE_FUNCTIONS, kAdd)) return (long)(x + b);
  if (IS(WHOLE_FUNCTIONS, kSub)) return (long)(x - b);
  if (IS(WHOLE_FUNCTIONS, kMul)) return (long)(x * b);
  if (IS(WHOLE_FUNCTIONS, kDiv)) return b == 0 ? 0 : b == -1 ? (long)(0 - x) : a / b;
  if (IS(WHOLE_FUNCTIONS, kMod)) return with_sign_of_divisor(rest_of(a, b), b);
  if (IS(WHOLE_FUNCTIONS, kFmod)) return rest_of(a, b);
  if (IS(WHOLE_FUNCTIONS, kPow)) return power_of(a, b);
  if (IS(WHOLE_FUNCTIONS, kMin)) return b < a ? b : a;
  if (IS(WHOLE_FUNCTIONS, kMax)) return b > a ? b : a;
  if (IS(WHOLE_FUNCTIONS, kNeg)) return (long)(0 - x);
  if (IS(WHOLE_FUNCTIONS, kAbs)) return a < 0 ? (long)(0 - x) : a;
  if (IS(WHOLE_FUNCTIONS, kAnd)) return a & b;
  if (IS(WHOLE_FUNCTIONS, kOr)) return a | b;
  if (IS(WHOLE_FUNCTIONS, kXor)) return a ^ b;
  return 0;
}

// `type` is the operands'. A function of one value ignores the second.
INLINE Value applied(int function, int type, Value a, Value b) {
  Value result = {0, 0};
  if (function >= kEq && function <= kLe) {
    const bool is_less = is_real(type) ? a.real < b.real : a.whole < b.whole;
    const bool is_equal = is_real(type) ? a.real == b.real : a.whole == b.whole;
    result.whole = (function != kEq && is_less) || (function != kLt && is_equal);
  } else if (is_real(type)) {
    result.real = of_reals(function, a.real, b.real);
  } else {
    result.whole = wrapped(type, of_integers(function, a.whole, b.whole));
  }
  return result;
}

INLINE Value cast_to(int to, int from, Value x) {
  Value result = {0, 0};
  if (is_real(to)) {
    result.real = real_of(to, rounded_to(to, is_real(from) ? x.real : (float)x.whole));
  } else if (!is_real(from)) {
    result.whole = wrapped(to, x.whole);
  } else if (to == BOOL) {
    result.whole = x.real != 0;
  } else if (!is_nan(x.real)) {
    result.whole = x.real >= (float)most_of(to)    ? most_of(to)
                   : x.real <= (float)least_of(to) ? least_of(to)
                   : to == S64                     ? (long)x.real
                                                   : (int)x.real;
  }
  return result;
}

INLINE Value combined(int reduction, int type, Value a, Value b) {
  return applied(reduction == kSum        ? kAdd
                 : reduction == kProduct  ? kMul
                 : reduction == kSmallest ? kMin
                                          : kMax,
                 type, a, b);
}

INLINE Value identity_of(int reduction, int type) {
  const float infinity = float_of(INFINITY_BITS);
  const Value plain = {reduction == kSum ? 0.0F : 1.0F, reduction == kSum ? 0 : 1};
  const Value extreme = {reduction == kSmallest ? infinity : -infinity,
                         reduction == kSmallest ? most_of(type) : least_of(type)};
  return reduction <= kProduct ? plain : extreme;
}
