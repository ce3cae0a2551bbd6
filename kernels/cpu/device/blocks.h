// How work is cut up: first into tasks, then into blocks that fit the caches.
//
// Every family's output is a matrix, mostly with pixels as rows and channels as columns. A task is
// a rectangle of it. Tasks share nothing that they write, so none waits for another, and the result
// does not depend on which thread takes which.
#pragma once

#include "kernels/cpu/device/basics.h"

namespace {

constexpr Index kTasks = ROW_TASKS * COLUMN_TASKS;

// An export gives the entries other names and keeps them out of its library's interface.
#ifndef HONE_ENTRY
#define HONE_ENTRY extern "C" __attribute__((visibility("default")))
#endif

struct Range {
  Index begin;
  Index end;
};

// The share of `total` items that `part` of `parts` gets.
constexpr Range share_of(Index total, Index part, Index parts) {
  return {ceil_div(total * part, parts), ceil_div(total * (part + 1), parts)};
}

// One side of the matrix: `Runs` runs of `Length` units, such as images of so many lines. A block
// has at most `Block` units, all of one run.
template <Index Runs, Index Length, Index Block>
struct Side {
  static constexpr Index kUnits = Runs * Length;
  static constexpr Index block_end(Index begin, Index end) {
    return min(min(begin + Block, end), (begin / Length + 1) * Length);
  }
};

template <class Outer, class Inner, class Visit>
HONE_INLINE void walk_blocks(Range outer, Range inner, Visit visit) {
  for (Index i = outer.begin; i < outer.end; i = Outer::block_end(i, outer.end)) {
    for (Index j = inner.begin; j < inner.end; j = Inner::block_end(j, inner.end)) {
      visit(Range{i, Outer::block_end(i, outer.end)}, Range{j, Inner::block_end(j, inner.end)});
    }
  }
}

// Calls visit(rows, columns) for each block of the task's rectangle.
template <class Rows, class Columns, bool RowsOuter, class Visit>
HONE_INLINE void for_each_block(Index task, Visit visit) {
  // The host has balanced the tasks for a matrix of this size.
  static_assert(Rows::kUnits == ROW_RUNS * ceil_div(ROW_RUN_LENGTH, ROW_UNIT));
  static_assert(Columns::kUnits == COLUMN_RUNS * ceil_div(COLUMN_RUN_LENGTH, COLUMN_UNIT));
  // The compiler then knows the bounds of every loop.
  if constexpr (kTasks == 1) task = 0;
  const Range rows = share_of(Rows::kUnits, task / COLUMN_TASKS, ROW_TASKS);
  const Range columns = share_of(Columns::kUnits, task % COLUMN_TASKS, COLUMN_TASKS);
  if constexpr (RowsOuter) {
    walk_blocks<Rows, Columns>(rows, columns, visit);
  } else {
    walk_blocks<Columns, Rows>(columns, rows, [&](Range c, Range r) { visit(r, c); });
  }
}

}  // namespace
