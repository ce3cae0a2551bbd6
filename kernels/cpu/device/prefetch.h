// Fetching what comes next into L2 while the present operands are multiplied.
#pragma once

#include "kernels/cpu/device/basics.h"

namespace {

enum Prefetch { kNothing, kNextBlock, kNextTile };  // These are the values of the knob.

// The `Sharers` tiles that use one panel each fetch their share of the next, so that memory is
// never idle.
template <Index Sharers>
struct Lookahead {
  const char* next;

  // For the tile numbered `sharer`, when the next `count` weights start at `weights`.
  template <class T>
  HONE_INLINE static Lookahead share(const T* weights, Index count, Index sharer) {
    return {reinterpret_cast<const char*>(weights + count / Sharers * sharer)};
  }

  template <Index Steps, Index Width>
  HONE_INLINE void advance() {
    if constexpr (PREFETCH == kNextBlock) {
      constexpr Index kShare = ceil_div(Steps * Width * WEIGHT_BYTES, Sharers);
      HONE_UNROLL for (Index at = 0; at < kShare; at += 64) __builtin_prefetch(next + at, 0, 2);
      next += kShare;
    }
  }
};

// This one fetches `Bytes` in the course of every `Period` steps.
template <Index Bytes, Index Period>
struct Stream {
  const char* next;

  template <Index Steps, Index>
  HONE_INLINE void advance() {
    constexpr Index kShare = ceil_div(Steps * Bytes, Period);
    HONE_UNROLL for (Index at = 0; at < kShare; at += 64) __builtin_prefetch(next + at, 0, 2);
    next += kShare;
  }
};

// Asks for one of `Shares` parts of a block of `Rows` runs of `Length`, which are `Pitch` apart.
// The shares follow the order of memory.
template <Index Rows, Index Length, Index Pitch, Index Shares, class T>
HONE_INLINE void fetch_share(const T* block, Index share) {
  constexpr Index kLine = 64 / sizeof(T);
  constexpr Index kLines = ceil_div(Length, kLine);
  constexpr Index kCount = ceil_div(Rows * kLines, Shares);
  Index line = share * kCount % kLines;
  block += share * kCount / kLines * Pitch;
  for (Index i = 0; i < kCount; ++i) {
    __builtin_prefetch(block + line * kLine, 0, 2);
    if (++line < kLines) continue;
    line = 0;
    block += Pitch;
  }
}

}  // namespace
