// The file of a compiled model's weights: a header, and then each kernel's weights as it has packed
// them. Only the library that was built with the file knows where they are.
//
// This header stands alone, because compiled models get a copy.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

namespace hone_compiled {

constexpr size_t kAlignment = 64;
constexpr char kMagic[] = "HoneWts";

struct WeightsHeader {
  char magic[sizeof kMagic];
  char build[kAlignment - sizeof kMagic];
};

// It runs at the speed of memory on any processor. Within a block, sums and sums of sums catch
// changed and exchanged words, and mixing each block's in keeps errors from cancelling. The size is
// a multiple of kAlignment.
inline uint64_t checksum(const void* data, size_t size) {
  using Words = uint64_t __attribute__((vector_size(16)));
  constexpr size_t kBlockBytes = 4096;
  constexpr size_t kChains = kAlignment / sizeof(Words);
  uint64_t mixed[2] = {size, size};
  for (size_t block = 0; block < size; block += kBlockBytes) {
    Words sums[kChains] = {};
    Words weighted[kChains] = {};
    const size_t end = block + kBlockBytes < size ? block + kBlockBytes : size;
    for (size_t at = block; at < end; at += kAlignment) {
#pragma GCC unroll 4
      for (size_t i = 0; i < kChains; ++i) {
        Words words;
        memcpy(&words, static_cast<const char*>(data) + at + i * sizeof words, sizeof words);
        sums[i] += words ^ words >> 31;
        weighted[i] += sums[i];
      }
    }
    for (size_t i = 0; i < 2 * kChains; ++i) {
      const Words words = i < kChains ? sums[i] : weighted[i - kChains];
      for (int lane = 0; lane < 2; ++lane) {
        mixed[lane] = (mixed[lane] ^ words[lane]) * 0x9e3779b97f4a7c15;
        mixed[lane] ^= mixed[lane] >> 32;
      }
    }
  }
  return mixed[0] + 3 * mixed[1];
}

}  // namespace hone_compiled
