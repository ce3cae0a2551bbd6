// Cuts a kernel's matrix of outputs into the rectangles that are its tasks, as device/blocks.h
// reads them.
//
// One rectangle for each thread keeps the most in each cache. But 56 lines do not go evenly into 48
// threads, so where they would not balance, the rectangles are cut smaller until they do.
#pragma once

#include "kernels/compile/sources.h"

namespace hone::cpu {

// One side of the matrix has `runs` runs of `length` lines, rows or vectors, which are cut into
// units of up to `unit`. A task has whole units.
struct GridSide {
  int64_t runs = 1;
  int64_t length = 1;
  int64_t unit = 1;

  int64_t units() const { return runs * ceil_div(length, unit); }
  // Counts the lines, rows or vectors in one of `parts` shares, which have equal numbers of units.
  int64_t share(int64_t part, int64_t parts) const;
  // Gives the largest of those as a fraction of the side.
  double largest_share(int64_t parts) const;
};

class TaskGrid {
 public:
  TaskGrid(const GridSide& rows, const GridSide& columns, int64_t row_threads,
           int64_t column_threads);

  // Estimates the busiest thread's fraction of the work, far sooner than the tasks could be cut.
  static double busiest_share(const GridSide& rows, const GridSide& columns, int64_t row_threads,
                              int64_t column_threads);

  int64_t threads() const { return threads_; }
  void add_to(Constants& constants) const;
  // Gives a launch of the tasks, with scratch for each thread.
  Launch launch(std::string entry, std::vector<std::string> arguments) const;

 private:
  // Gives the busiest thread's work over the mean, if tasks go out as tasks.h deals them.
  double imbalance(int64_t row_tasks, int64_t column_tasks) const;

  GridSide rows_;
  GridSide columns_;
  int64_t threads_;
  int64_t row_tasks_;
  int64_t column_tasks_;
};

}  // namespace hone::cpu
