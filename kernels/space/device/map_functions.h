// The functions of schema/ops/map/functions.h, for the kernels of every back end.
#pragma once

// clang-format off
enum Function {
  kConstant, kCast, kWhere,
  kAdd, kSub, kMul, kDiv, kMod, kFmod, kPow, kMin, kMax, kNeg, kAbs,
  kEq, kLt, kLe,
  kAnd, kOr, kXor,
  kFloor, kCeil, kRound, kSqrt,
  kExp, kExpm1, kLog, kLog1p, kTanh, kErf, kSin, kCos, kTan, kAsin, kAcos, kAtan, kSinh, kCosh,
  kAsinh, kAcosh, kAtanh,
  kSum, kProduct, kSmallest, kLargest
};
// clang-format on
