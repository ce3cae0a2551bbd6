// Calls the OpenCL driver from an export, which needs no OpenCL header or library to build. It
// stands alone, because exported libraries get a copy. A status is a cl_int.
#pragma once

#include <cstddef>

#include "../libraries.h"

#if defined(__aarch64__) && defined(__GLIBC__)
// The first versions, so that a library that was built on a newer system loads on a board's older
// one.
__asm__(".symver dlopen,dlopen@GLIBC_2.17\n.symver dlsym,dlsym@GLIBC_2.17");
#endif

namespace hone_opencl {

constexpr int kNoDevice = -1;
constexpr int kOutOfMemory = -6;
constexpr int kInvalidValue = -30;
constexpr int kGroupTooLarge = -54;

// One that the program has loaded comes first, since its queue is from there.
inline void* find_library() {
  const char* name = choose_library(RTLD_NOW | RTLD_NOLOAD);
  if (name == nullptr) name = choose_library();
  return name == nullptr ? nullptr : dlopen(*name != 0 ? name : nullptr, RTLD_NOW);
}

inline void* library() {
  static void* const found = find_library();
  return found;
}

// Takes the types of the function's parameters from its first call. There must be a library().
#define HONE_OPENCL(Result, symbol, ...)                                    \
  [](auto... given) {                                                       \
    using Function = Result (*)(decltype(given)...);                        \
    static const auto function =                                            \
        reinterpret_cast<Function>(dlsym(hone_opencl::library(), #symbol)); \
    return function(given...);                                              \
  }(__VA_ARGS__)

constexpr void* kNone = nullptr;

}  // namespace hone_opencl
