// Max pooling, in two passes for each block of an output line:
//
//   down     the largest of the input lines that the windows cover, into scratch that stays in L1
//   across   the largest of each window's taps there, into the output
//
// With channels last a pixel is a run of channels, and vectors run along that. With channels first
// each plane is an image of one channel, and vectors run along the line.
//
// Values are compared as integer keys. Those order floats as their values do, but with any NaN on
// top.
#include "kernels/cpu/device/blocks.h"

namespace {

using Bits =
    Either<ELEMENT_BYTES == 4, unsigned, Either<ELEMENT_BYTES == 2, unsigned short, unsigned char>>;
using Key =
    Either<ELEMENT_BYTES == 4, int,
           Either<ELEMENT_BYTES == 2, short, Either<IS_SIGNED != 0, signed char, unsigned char>>>;
using TwoKeys =
    Either<ELEMENT_BYTES == 4, unsigned long, Either<ELEMENT_BYTES == 2, unsigned, unsigned short>>;

template <class T, Index Count>
struct LanesOf {
  typedef T Type __attribute__((vector_size(Count * sizeof(T))));
};
template <class T, Index Count>
using Lanes = typename LanesOf<T, Count>::Type;

constexpr Index kWidest = VECTOR_BYTES / ELEMENT_BYTES;
constexpr Index kSignBit = 8 * ELEMENT_BYTES - 1;
constexpr Key kLowest = IS_SIGNED != 0 ? -(1L << kSignBit) : 0;
// A float has so many NaNs of each sign. Less that, minus infinity is lowest and those below it
// wrap round.
constexpr Bits kNans = (1L << MANTISSA_BITS) - 1;
constexpr Index kBlocks = ceil_div(OUT_W, PIXEL_BLOCK);
constexpr Index kReach = (FILTER_W - 1) * DILATION_W + 1;

template <class T, Index Count>
HONE_INLINE Lanes<T, Count> load(const T* from) {
  Lanes<T, Count> lanes;
  __builtin_memcpy(&lanes, from, sizeof lanes);
  return lanes;
}

// This turns sign and magnitude into two's complement, and back.
template <Index Count>
HONE_INLINE Lanes<Bits, Count> flipped(Lanes<Bits, Count> bits) {
  using Unsigned = Lanes<Bits, Count>;
  return bits ^
         reinterpret_cast<Unsigned>(reinterpret_cast<Lanes<Key, Count>>(bits) >> kSignBit) >> 1;
}

template <Index Count>
HONE_INLINE Lanes<Key, Count> load_keys(const Bits* from) {
  auto bits = load<Bits, Count>(from);
  if constexpr (MANTISSA_BITS > 0) bits = flipped<Count>(bits) - kNans;
  return reinterpret_cast<Lanes<Key, Count>>(bits);
}

template <Index Count>
HONE_INLINE void store_values(Bits* to, Lanes<Key, Count> keys) {
  auto bits = reinterpret_cast<Lanes<Bits, Count>>(keys);
  if constexpr (MANTISSA_BITS > 0) bits = flipped<Count>(bits + kNans);
  __builtin_memcpy(to, &bits, sizeof bits);
}

// Covers a run with body(Constant<lanes>, first). The last vector overlaps the one before, which
// does no harm to a maximum, and a short run gets narrower vectors.
template <Index Count, class Body>
HONE_INLINE void for_vectors(Index length, Body body) {
  if constexpr (Count > 1) {
    if (length < Count) return for_vectors<Count / 2>(length, body);
  }
  for (Index at = 0; at < length; at += Count) body(Constant<Count>{}, min(at, length - Count));
}

// Gives the taps along one axis that lie inside the input, for a window that starts at `start`.
constexpr Range taps_inside(Index start, Index filter, Index dilation, Index size) {
  return {start < 0 ? ceil_div(-start, dilation) : 0,
          min(filter, ceil_div(size - start, dilation))};
}

HONE_INLINE void pool_down(const Bits* input, Index line, Index first, Index length, Key* keys) {
  const Index y = line % OUT_H * STRIDE_H - PAD_H;
  const Index z = line / OUT_H % OUT_D * STRIDE_D - PAD_D;
  const Range rows = taps_inside(y, FILTER_H, DILATION_H, IN_H);
  const Range planes = taps_inside(z, FILTER_D, DILATION_D, IN_D);
  const Index corner =
      (((line / (OUT_H * OUT_D) * IN_D + z) * IN_H + y) * IN_W + first) * PIXEL_ELEMENTS;
  const auto pool = [&](Range down) HONE_INLINED {
    for_vectors<kWidest>(length * PIXEL_ELEMENTS, [&](auto lanes, Index at) HONE_INLINED {
      constexpr Index kCount = decltype(lanes)::kValue;
      auto largest = kLowest + Lanes<Key, kCount>{};
      for (Index plane = IN_D == 1 ? planes.end - 1 : planes.begin; plane < planes.end; ++plane) {
        _Pragma("GCC unroll 4") for (Index row = down.begin; row < down.end; ++row) {
          const Index pixel = (plane * DILATION_D * IN_H + row * DILATION_H) * IN_W;
          const auto found = load_keys<kCount>(input + (corner + pixel * PIXEL_ELEMENTS + at));
          largest = found > largest ? found : largest;
        }
      }
      __builtin_memcpy(keys + at, &largest, sizeof largest);
    });
  };
  // Most lines meet no padding, and get a loop of a known length.
  if (rows.end - rows.begin == FILTER_H) return pool({0, FILTER_H});
  pool(rows);
}

template <Index Count>
HONE_INLINE Lanes<Key, Count> largest_across(const Key* keys) {
  auto largest = load<Key, Count>(keys);
  _Pragma("GCC unroll 8") for (Index tap = 1; tap < FILTER_W; ++tap) {
    const auto found = load<Key, Count>(keys + tap * DILATION_W * PIXEL_ELEMENTS);
    largest = found > largest ? found : largest;
  }
  return largest;
}

HONE_INLINE void pool_across(const Key* keys, Index pixels, Bits* output) {
  if constexpr (STRIDE_W == 1) {
    for_vectors<kWidest>(pixels * PIXEL_ELEMENTS, [&](auto lanes, Index at) HONE_INLINED {
      constexpr Index kCount = decltype(lanes)::kValue;
      store_values<kCount>(output + at, largest_across<kCount>(keys + at));
    });
  } else if constexpr (STRIDE_W == 2 && PIXEL_ELEMENTS == 1) {
    // Every other lane is a window's result, and narrowing the pairs keeps just those.
    for_vectors<kWidest / 2>(pixels, [&](auto lanes, Index at) HONE_INLINED {
      constexpr Index kCount = decltype(lanes)::kValue;
      const auto pairs =
          reinterpret_cast<Lanes<TwoKeys, kCount>>(largest_across<2 * kCount>(keys + 2 * at));
      store_values<kCount>(output + at, __builtin_convertvector(pairs, Lanes<Key, kCount>));
    });
  } else {
    for (Index pixel = 0; pixel < pixels; ++pixel) {
      for_vectors<kWidest>(PIXEL_ELEMENTS, [&](auto lanes, Index at) HONE_INLINED {
        constexpr Index kCount = decltype(lanes)::kValue;
        store_values<kCount>(output + pixel * PIXEL_ELEMENTS + at,
                             largest_across<kCount>(keys + pixel * STRIDE_W * PIXEL_ELEMENTS + at));
      });
    }
  }
}

}  // namespace

// The arguments are the input, the output and the workspace.
HONE_ENTRY void hone_run(void* const* arguments, Index task, Index thread) {
  const auto* input = static_cast<const Bits*>(arguments[0]);
  auto* output = static_cast<Bits*>(arguments[1]);
  Key* keys = static_cast<Key*>(arguments[2]) + thread * SCRATCH_KEYS;
  using Lines = Side<1, PLANES * OUT_D * OUT_H, 1>;
  using Blocks = Side<1, kBlocks, 1>;
  for_each_block<Lines, Blocks, true>(task, [&](Range line, Range block) {
    const Index first = kBlocks == 1 ? 0 : block.begin * PIXEL_BLOCK;
    const Index pixels = min(PIXEL_BLOCK, OUT_W - first);
    const Index start = first * STRIDE_W - PAD_W;
    const Index span = (pixels - 1) * STRIDE_W + kReach;
    const Range inside = {max(-start, 0), min(span, IN_W - start)};
    for (Index at = 0; at < inside.begin * PIXEL_ELEMENTS; ++at) keys[at] = kLowest;
    for (Index at = inside.end * PIXEL_ELEMENTS; at < span * PIXEL_ELEMENTS; ++at)
      keys[at] = kLowest;
    pool_down(input, line.begin, start + inside.begin, inside.end - inside.begin,
              keys + inside.begin * PIXEL_ELEMENTS);
    pool_across(keys, pixels, output + (line.begin * OUT_W + first) * PIXEL_ELEMENTS);
  });
}
