// Goes behind a kernel. One that takes more than pointers gets an entry that unpacks its arguments.
#pragma once

#if defined(HONE_KERNEL) || TMA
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

template <class... Parameters>
void pack(void (*)(Parameters...), void** each, char* packed) {
  unsigned long at = 0;
  const auto add = [&](unsigned long size) {
    at = (at + size - 1) / size * size;
    __builtin_memcpy(packed + at, *each++, size);
    at += size;
  };
  (add(sizeof(Parameters)), ...);
}

}  // namespace hone::emulator

#ifdef HONE_KERNEL
extern "C" __global__ void hone_packed(const char* hone_bytes) {
  hone::emulator::call_packed(HONE_KERNEL, hone_bytes);
}
#else
extern "C" __global__ void multiply_packed(const char* packed) {
  hone::emulator::call_packed(multiply, packed);
}
// It packs arguments that come one by one, and gives the size of a cluster.
extern "C" __global__ unsigned multiply_open(void** each, char* packed) {
  hone::emulator::pack(multiply, each, packed);
  return CLUSTER;
}
#endif
#endif
