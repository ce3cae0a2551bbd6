// Puts one launch into a CUDA stream. This header stands alone, because exported libraries get a
// copy.
#pragma once

#include <cstdio>
#include <cstring>

#include "../runtime/launch_table.h"

namespace hone_cuda {

// In the `extra` of cuLaunchKernel, these keys stand before the arguments and their size.
constexpr uintptr_t kArgumentBytes = 1;
constexpr uintptr_t kArgumentSize = 2;

// These are values of the driver's enums for tensor maps.
constexpr int kWords = 2;
constexpr int kTf32 = 11;
constexpr int kNoInterleave = 0;
constexpr int kSwizzle32 = 1;  // Those for 64 and 128 bytes follow.
constexpr int kPromote128 = 2;
constexpr int kFillZeros = 0;

struct alignas(64) EncodedMap {
  uint64_t opaque[16];
};

constexpr int kNoSuchFunction = 500;
constexpr int kSeveralFunctions = -1;

// Without extern "C", an entry's symbol is among the image's strings, with its template's arguments
// and its parameters behind its name. `find(&function, symbol)` is cuModuleGetFunction for that
// image.
template <class Function, class Find>
int find_function(Function** function, const char* entry, const char* image, size_t bytes,
                  const Find& find) {
  int status = find(function, entry);
  if (status != kNoSuchFunction) return status;
  char stem[160];
  const size_t length = snprintf(stem, sizeof stem, "_Z%zu%s", strlen(entry), entry);
  const char* found = nullptr;
  for (size_t at = 0; at + length < bytes; ++at) {
    const char* symbol = image + at;
    Function* candidate = nullptr;
    if (strncmp(symbol, stem, length) != 0 || memchr(symbol, 0, bytes - at) == nullptr ||
        find(&candidate, symbol) != 0)
      continue;
    if (found != nullptr && strcmp(found, symbol) != 0) return kSeveralFunctions;
    found = symbol;
    *function = candidate;
    status = 0;
  }
  return status;
}

// `driver` has three of its functions, whose status these two return:
//
//   launch: cuLaunchKernel, encode_tiled: cuTensorMapEncodeTiled, encode_im2col: likewise
template <class Driver>
int encode(const Driver& driver, const hone_launch::TensorMap& map, const void* buffer,
           EncodedMap* encoded) {
  void* start = const_cast<char*>(static_cast<const char*>(buffer)) + map.offset;
  const int type = map.rounds_to_tf32 ? kTf32 : kWords;
  const int swizzle = kSwizzle32 + static_cast<int>(map.box[0] / 16);
  if (map.has_windows) {
    return driver.encode_im2col(encoded, type, map.rank, start, &map.sizes[0], &map.strides[0],
                                &map.lower[0], &map.upper[0], map.box[0], map.box[1], &map.steps[0],
                                kNoInterleave, swizzle, kPromote128, kFillZeros);
  }
  return driver.encode_tiled(encoded, type, map.rank, start, &map.sizes[0], &map.strides[0],
                             &map.box[0], &map.steps[0], kNoInterleave, swizzle, kPromote128,
                             kFillZeros);
}

// Arguments go in one block, whose size the driver checks. Where a tensor map would lie in that
// only the compiler knows, so beside one they go one by one.
template <class Driver, class Function, class Stream>
int enqueue(const Driver& driver, Function* function, const hone_launch::Step& step,
            const void* const* buffers, Stream* stream) {
  alignas(8) char packed[8 * hone_launch::kMostArguments] = {};
  void* each[hone_launch::kMostArguments] = {};
  size_t bytes = 0;
  for (int i = 0; i < step.argument_count; ++i) {
    const hone_launch::Argument& argument = step.arguments[i];
    const size_t size = argument.bytes < 8 ? argument.bytes : 8;
    const void* address = hone_launch::address_of(argument, buffers);
    bytes = (bytes + size - 1) / size * size;
    each[i] =
        memcpy(packed + bytes,
               argument.buffer == hone_launch::kNumber ? static_cast<const void*>(&argument.bits)
                                                       : &address,
               size);
    bytes += size;
  }
  EncodedMap maps[hone_launch::kMostTensorMaps];
  for (int i = 0; i < step.map_count; ++i) {
    const hone_launch::TensorMap& map = step.maps[i];
    const void* buffer = hone_launch::address_of(step.arguments[map.position], buffers);
    if (const int status = encode(driver, map, buffer, &maps[i])) return status;
    each[map.position] = &maps[i];
  }
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the driver's keys are small numbers.
  const auto key = [](uintptr_t number) { return reinterpret_cast<void*>(number); };
  void* extra[] = {key(kArgumentBytes), packed, key(kArgumentSize), &bytes, nullptr};
  const auto size = [](size_t along) { return static_cast<unsigned>(along); };
  const bool has_maps = step.map_count > 0;
  return driver.launch(function, size(step.grid[0]), size(step.grid[1]), size(step.grid[2]),
                       size(step.group[0]), size(step.group[1]), size(step.group[2]),
                       step.shared_bytes, stream, has_maps ? &each[0] : nullptr,
                       has_maps ? nullptr : &extra[0]);
}

}  // namespace hone_cuda
