// Spreads Hone's own loops over the cores. Kernels run on other threads, which their caller brings.
#pragma once

#include <cstdint>
#include <functional>

namespace hone {

// Notes the processors that tasks may use, unless that has been done. OpenMP can later bind the
// calling thread to one of them.
void reserve_parallel_processors();

// Calls `task` once with each number below `count`, from several threads if `work` is worth that.
// It counts the simple steps of all the tasks together.
void parallel_for(int64_t count, int64_t work, const std::function<void(int64_t)>& task);

}  // namespace hone
