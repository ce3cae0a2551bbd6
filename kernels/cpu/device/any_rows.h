// Cuts up a matrix whose number of rows may be known only at the call. Its rows go evenly into the
// fewest tiles, and there is code for each height that a tile can then have. So no row is padded,
// and no tile is much lower than the others.
#pragma once

#include "kernels/cpu/device/blocks.h"

namespace {

struct RowTiles {
  Index rows;
  Index count;

  constexpr explicit RowTiles(Index all) : rows(all), count(ceil_div(all, ROWS_PER_TILE)) {}
  constexpr Index first_row(Index tile) const {
    return tile * (rows / count) + min(tile, rows % count);
  }
};

// Tells whether a tile can have this height.
constexpr bool can_occur(Index height) {
  constexpr Index kLast = min(MOST_ROWS, LEAST_ROWS + ROWS_PER_TILE * (ROWS_PER_TILE + 1));
  for (Index rows = LEAST_ROWS; rows <= kLast; ++rows) {
    const Index count = RowTiles(rows).count;
    if (height == rows / count || height == ceil_div(rows, count)) return true;
  }
  return false;
}

// Calls visit(Constant<height>).
template <Index Height = ROWS_PER_TILE, class Visit>
HONE_INLINE void with_height(Index height, Visit visit) {
  if constexpr (can_occur(Height)) {
    if (height == Height) return visit(Constant<Height>{});
  }
  if constexpr (Height > 1) with_height<Height - 1>(height, visit);
}

// This is a task's rectangle of tiles and panels.
struct Share {
  Range tiles;
  Range panels;

  // Threads that part the columns each read only their own weights, which matters most with few
  // rows. Either way, balance comes first.
  HONE_INLINE static Share of(Index task, Index tiles, Index panels, Index rows) {
    Index best = 1;
    Index least = -1;
    for (Index i = 1; i <= kTasks; ++i) {
      const Index down = rows >= SPLIT_ROWS_FROM ? kTasks + 1 - i : i;
      if (kTasks % down != 0) continue;
      const Index work = ceil_div(tiles, down) * ceil_div(panels, kTasks / down);
      if (least >= 0 && work * 17 >= least * 16) continue;
      best = down;
      least = work;
    }
    const Index across = kTasks / best;
    return {share_of(tiles, task / across, best), share_of(panels, task % across, across)};
  }
};

// Gives the length of the blocks when a range is cut evenly into the fewest of at most `limit`.
constexpr Index even_length(Range range, Index limit) {
  return ceil_div(range.end - range.begin, max(1, ceil_div(range.end - range.begin, limit)));
}

}  // namespace
