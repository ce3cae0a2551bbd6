// Spreads the verifier's own work over the cores. Kernels bring their own threads.
#pragma once

#include <cstdint>
#include <functional>

namespace hone::cpu {

// Notes the processors that tasks may use, unless that has been done. OpenMP can later bind the
// calling thread to one of them.
void reserve_task_processors();

// Calls `task` once with each number below `count`, from several threads if `work` is worth that.
// It counts the simple steps of all the tasks together.
void for_each_task(int64_t count, int64_t work, const std::function<void(int64_t)>& task);

}  // namespace hone::cpu
