#include "tests/cuda/emulator/tensor_maps.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "kernels/cuda/driver.h"
#include "tests/cuda/emulator/grid.h"

namespace hone::emulator {
namespace {

using hone_cuda::EncodedMap;
using Coordinates = std::array<int64_t, 5>;

struct Map {
  const char* start;
  std::array<uint64_t, 4> strides;
  std::array<uint32_t, 5> sizes;
  std::array<uint16_t, 5> box;
  std::array<uint8_t, 5> steps;
  std::array<int16_t, 3> lower;
  std::array<int16_t, 3> upper;
  uint8_t rank;
  bool has_windows;
  bool rounds_to_tf32;

  unsigned word_at(const Coordinates& at) const {
    const char* address = start;
    for (size_t axis = 0; axis < rank; ++axis) {
      if (at[axis] < 0 || at[axis] >= sizes[axis]) return 0;
      address += at[axis] * (axis == 0 ? 4 : strides[axis - 1]);
    }
    unsigned bits = 0;
    std::memcpy(&bits, address, 4);
    if (!rounds_to_tf32) return bits;
    return (bits & 0x7fffffff) > 0x7f800000 ? 0x7fc00000
                                            : (bits + 0xfff + (bits >> 13 & 1)) & 0xffffe000;
  }

  bool has_corner(size_t axis, int64_t at) const {
    return at >= lower[axis - 1] && at < int64_t{sizes[axis]} + upper[axis - 1];
  }

  // Moves on to the next line of a box that starts at `first`, or to the next window.
  void advance(Coordinates& at, const Coordinates& first) const {
    for (size_t axis = 1; axis < rank; ++axis) {
      at[axis] += steps[axis];
      if (axis + 1 == rank ||
          (has_windows ? has_corner(axis, at[axis]) : at[axis] < first[axis] + box[axis]))
        return;
      at[axis] = has_windows ? lower[axis - 1] : first[axis];
    }
  }
};
static_assert(sizeof(Map) <= sizeof(EncodedMap));

// The stand-in takes only words, and lines that fill their swizzle.
int encode(EncodedMap* encoded, Map map, int type, const uint64_t* sizes, const uint64_t* strides,
           const unsigned* steps, const std::array<int, 4>& modes) {
  const auto [interleave, swizzle, promotion, fill] = modes;
  bool is_valid = reinterpret_cast<uintptr_t>(encoded) % 64 == 0 &&
                  reinterpret_cast<uintptr_t>(map.start) % 16 == 0 &&
                  (type == hone_cuda::kWords || type == hone_cuda::kTf32) && interleave == 0 &&
                  swizzle >= 1 && swizzle <= 3 && map.box[0] * 4 == 16 << swizzle &&
                  promotion >= 0 && promotion <= 3 && fill == 0;
  for (size_t axis = 0; axis < map.rank; ++axis) {
    is_valid &= sizes[axis] >= 1 && sizes[axis] <= UINT32_MAX && steps[axis] >= 1 &&
                steps[axis] <= 8 &&
                (axis == 0 || (strides[axis - 1] % 16 == 0 && strides[axis - 1] >> 40 == 0));
    map.sizes[axis] = sizes[axis];
    map.steps[axis] = steps[axis];
    if (axis > 0) map.strides[axis - 1] = strides[axis - 1];
  }
  map.rounds_to_tf32 = type == hone_cuda::kTf32;
  std::memcpy(encoded, &map, sizeof map);
  return is_valid ? 0 : cuda::kInvalidValue;
}

// The axes of an image share 16 bits for each of the corners and for the taps.
int values_for(unsigned rank) { return 1 << 16 / (rank - 2); }

}  // namespace

extern "C" int cuTensorMapEncodeTiled(EncodedMap* encoded, int type, unsigned rank, void* start,
                                      const uint64_t* sizes, const uint64_t* strides,
                                      const unsigned* box, const unsigned* steps, int interleave,
                                      int swizzle, int promotion, int fill) {
  if (rank < 1 || rank > 5 ||
      std::any_of(box, box + rank, [](unsigned size) { return size < 1 || size > 256; }))
    return cuda::kInvalidValue;
  Map map{.start = static_cast<char*>(start), .rank = static_cast<uint8_t>(rank)};
  std::copy_n(box, rank, map.box.begin());
  return encode(encoded, map, type, sizes, strides, steps, {interleave, swizzle, promotion, fill});
}

extern "C" int cuTensorMapEncodeIm2col(EncodedMap* encoded, int type, unsigned rank, void* start,
                                       const uint64_t* sizes, const uint64_t* strides,
                                       const int* lower, const int* upper, unsigned channels,
                                       unsigned pixels, const unsigned* steps, int interleave,
                                       int swizzle, int promotion, int fill) {
  if (rank < 3 || rank > 5 || channels > 256 || pixels > 1024) return cuda::kInvalidValue;
  Map map{.start = static_cast<char*>(start),
          .box = {static_cast<uint16_t>(channels), static_cast<uint16_t>(pixels), 1, 1, 1},
          .rank = static_cast<uint8_t>(rank),
          .has_windows = true};
  for (size_t axis = 0; axis + 2 < rank; ++axis) {
    const auto [least, most] = std::minmax(lower[axis], upper[axis]);
    if (least < -values_for(rank) / 2 || most >= values_for(rank) / 2 ||
        static_cast<int64_t>(sizes[axis + 1]) + upper[axis] <= lower[axis])
      return cuda::kInvalidValue;
    map.lower[axis] = static_cast<int16_t>(lower[axis]);
    map.upper[axis] = static_cast<int16_t>(upper[axis]);
  }
  return encode(encoded, map, type, sizes, strides, steps, {interleave, swizzle, promotion, fill});
}

#define HONE_SAME_TYPE_AS_DRIVER(member, name, ...) \
  static_assert(std::is_same_v<decltype(&(name)), decltype(cuda::Driver::member)>);
HONE_CUDA_12_FUNCTIONS(HONE_SAME_TYPE_AS_DRIVER)

std::vector<char> gather_box(const TensorCopy& copy) {
  Map map{};
  std::memcpy(&map, copy.map, sizeof map);
  const unsigned line = 4 * map.box[0];
  if (map.rank != copy.rank || map.has_windows != copy.has_windows)
    trap("a copy does not fit its tensor map");
  if (copy.to % (8 * line) != 0 || copy.coordinates[0] % 4 != 0) trap("a copy is not aligned");
  Coordinates first{};
  std::copy_n(copy.coordinates, map.rank, first.begin());
  size_t lines = 1;
  for (size_t axis = 1; axis < map.rank; ++axis) lines *= map.box[axis];
  for (size_t axis = 1; map.has_windows && axis + 1 < map.rank; ++axis) {
    if (!map.has_corner(axis, first[axis]) || copy.taps[axis - 1] >= values_for(map.rank))
      trap("a copy's first window or its tap is out of range");
  }
  std::vector<char> bytes(lines * line);
  Coordinates corner = first;
  for (unsigned offset = 0; offset < bytes.size(); map.advance(corner, first)) {
    Coordinates at = corner;
    for (size_t axis = 1; map.has_windows && axis + 1 < map.rank; ++axis)
      at[axis] += copy.taps[axis - 1];
    for (; at[0] < first[0] + map.box[0]; ++at[0], offset += 4) {
      const unsigned word = map.word_at(at);
      std::memcpy(&bytes[swizzled(copy.to + offset, line) - copy.to], &word, 4);
    }
  }
  return bytes;
}

}  // namespace hone::emulator
