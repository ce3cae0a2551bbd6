// Goes ahead of a custom C++ kernel, and gives it the entry that every CPU Program has.
#pragma once

#include <omp.h>

#include <cstring>
#include <utility>

#include "kernels/custom/device/signature.h"

namespace hone_custom {

template <class Parameter, class Argument>
Parameter take(void* address) {
  Parameter value{};
  if constexpr (kIsPointer<Parameter>) {
    value = static_cast<Parameter>(address);
  } else if constexpr (Argument::template kFits<Parameter>) {
    std::memcpy(&value, &Argument::kBits, sizeof value);
  }
  return value;
}

template <class... Arguments>
struct Caller {
  template <class Result, class... Parameters>
  static void call(Result (*kernel)(Parameters...), void* const* addresses, int threads) {
    static_assert(Signature<Result(Parameters...), Arguments...>::kHolds);
    const int before = omp_get_max_threads();
    omp_set_num_threads(threads);
    pass(kernel, addresses, std::index_sequence_for<Arguments...>());
    omp_set_num_threads(before);
  }

  template <class Result, class... Parameters, size_t... kPositions>
  static void pass(Result (*kernel)(Parameters...), void* const* addresses,
                   std::index_sequence<kPositions...>) {
    // Or the compiler would build the numbers into the kernel, as no other caller's could.
    Result (*volatile opaque)(Parameters...) = kernel;
    opaque(take<Parameters, Arguments>(addresses[kPositions])...);
  }
};

}  // namespace hone_custom

#define HONE_SIGNATURE(...)                                                               \
  extern "C" __attribute__((visibility("default"))) void hone_run(void* const* hone_at) { \
    ::hone_custom::Caller<__VA_ARGS__>::call(HONE_KERNEL, hone_at, HONE_THREADS);         \
  }
