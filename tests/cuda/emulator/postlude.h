// Goes behind a kernel. A custom one takes numbers too, so it gets an entry that unpacks them.
#pragma once

#ifdef HONE_KERNEL
namespace hone::emulator {

template <class Parameter>
Parameter unpack(const char* packed, unsigned long& at) {
  Parameter value;
  at = (at + sizeof value - 1) / sizeof value * sizeof value;
  __builtin_memcpy(&value, packed + at, sizeof value);
  at += sizeof value;
  return value;
}

// Only braces fix the order in which the arguments are evaluated.
template <class... Parameters>
struct Call {
  Call(void (*kernel)(Parameters...), Parameters... values) { kernel(values...); }
};

template <class... Parameters>
void call_packed(void (*kernel)(Parameters...), const char* packed) {
  unsigned long at = 0;
  Call<Parameters...>{kernel, unpack<Parameters>(packed, at)...};
}

}  // namespace hone::emulator

extern "C" __global__ void hone_packed(const char* hone_bytes) {
  hone::emulator::call_packed(HONE_KERNEL, hone_bytes);
}
#endif
