#include "kernels/cpu/task_grid.h"

#include <algorithm>
#include <cmath>
#include <queue>
#include <set>

namespace hone::cpu {
namespace {

constexpr double kMostImbalance = 1.15;
// Smaller tasks read some of their inputs again, so each doubling of their number counts as so much
// time.
constexpr double kCostOfDoubling = 0.01;
constexpr int64_t kMostTasksForAThread = 16;

std::set<int64_t> finer_counts(const GridSide& side, int64_t least) {
  std::set<int64_t> counts;
  for (const int64_t factor : {1, 2, 3, 4, 5, 6, 7, 8, 12, 16})
    counts.insert(std::min(side.units(), least * factor));
  return counts;
}

}  // namespace

int64_t GridSide::share(int64_t part, int64_t parts) const {
  const int64_t in_run = ceil_div(length, unit);
  const auto before = [&](int64_t number) {
    const int64_t first = ceil_div(runs * in_run * number, parts);
    return first / in_run * length + first % in_run * unit;
  };
  return before(part + 1) - before(part);
}

double GridSide::largest_share(int64_t parts) const {
  int64_t largest = 0;
  for (int64_t part = 0; part < parts; ++part) largest = std::max(largest, share(part, parts));
  return static_cast<double>(largest) / static_cast<double>(runs * length);
}

TaskGrid::TaskGrid(const GridSide& rows, const GridSide& columns, int64_t row_threads,
                   int64_t column_threads)
    : rows_(rows),
      columns_(columns),
      threads_(row_threads * column_threads),
      row_tasks_(row_threads),
      column_tasks_(column_threads) {
  double least_cost = imbalance(row_tasks_, column_tasks_);
  if (least_cost <= kMostImbalance) return;
  for (const int64_t down : finer_counts(rows, row_threads)) {
    for (const int64_t across : finer_counts(columns, column_threads)) {
      if (down * across <= threads_ || down * across > kMostTasksForAThread * threads_) continue;
      const double cost =
          imbalance(down, across) + kCostOfDoubling * std::log2(static_cast<double>(down * across) /
                                                                static_cast<double>(threads_));
      if (cost >= least_cost) continue;
      least_cost = cost;
      row_tasks_ = down;
      column_tasks_ = across;
    }
  }
}

double TaskGrid::busiest_share(const GridSide& rows, const GridSide& columns, int64_t row_threads,
                               int64_t column_threads) {
  const int64_t threads = row_threads * column_threads;
  const double whole = rows.largest_share(row_threads) * columns.largest_share(column_threads);
  if (whole * static_cast<double>(threads) <= kMostImbalance) return whole;
  // At best each unit is a task.
  const int64_t units = ceil_div(rows.units() * columns.units(), threads);
  const double finest =
      static_cast<double>(units * std::min(rows.unit, rows.length) *
                          std::min(columns.unit, columns.length)) /
      static_cast<double>(rows.runs * rows.length * columns.runs * columns.length);
  return std::min(whole, finest * (1 + kCostOfDoubling * std::log2(kMostTasksForAThread)));
}

double TaskGrid::imbalance(int64_t row_tasks, int64_t column_tasks) const {
  std::priority_queue<int64_t, std::vector<int64_t>, std::greater<>> free_at(
      {}, std::vector<int64_t>(threads_));
  int64_t end = 0;
  for (int64_t row = 0; row < row_tasks; ++row) {
    const int64_t height = rows_.share(row, row_tasks);
    for (int64_t column = 0; column < column_tasks; ++column) {
      const int64_t width = columns_.share(column, column_tasks);
      const int64_t done = free_at.top() + height * width;
      free_at.pop();
      free_at.push(done);
      end = std::max(end, done);
    }
  }
  return static_cast<double>(end * threads_) /
         static_cast<double>(rows_.runs * rows_.length * columns_.runs * columns_.length);
}

void TaskGrid::add_to(Constants& constants) const {
  constants.insert({{"ROW_TASKS", row_tasks_},
                    {"ROW_RUNS", rows_.runs},
                    {"ROW_RUN_LENGTH", rows_.length},
                    {"ROW_UNIT", rows_.unit},
                    {"COLUMN_TASKS", column_tasks_},
                    {"COLUMN_RUNS", columns_.runs},
                    {"COLUMN_RUN_LENGTH", columns_.length},
                    {"COLUMN_UNIT", columns_.unit}});
  // The code does not depend on how many threads run it.
  constants.erase("ROW_THREADS");
  constants.erase("COLUMN_THREADS");
}

Launch TaskGrid::launch(std::string entry, std::vector<std::string> arguments) const {
  return {std::move(entry), std::move(arguments), {row_tasks_ * column_tasks_}, {threads_}};
}

}  // namespace hone::cpu
