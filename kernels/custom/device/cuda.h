// Goes ahead of a custom CUDA kernel. The driver would take any bytes for its parameters.
#pragma once

#include "kernels/custom/device/signature.h"

#define HONE_SIGNATURE(...) \
  static_assert(::hone_custom::Signature<decltype(HONE_KERNEL), __VA_ARGS__>::kHolds);
