// Deals out the tasks of a launch on the CPU, to threads that its caller brings.
//
// Each thread begins with the task of its own number, so that from run to run it finds the same
// weights in its caches. It takes the rest in order as it comes free, and at last any first task
// whose thread has not turned up. So a thread that has lost its core holds up a run only while it
// is inside a task.
//
// This header stands alone, because exported libraries get a copy.
#pragma once

#include "../runtime/launch_table.h"

#ifndef HONE_THREADS_DEFINED
#define HONE_THREADS_DEFINED
/* The threads that a caller brings for a kernel on the CPU. `run` calls work(job, thread) for one
 * or more numbers below `count`, each at most once, on any threads and in any order. It returns
 * when those calls have. One call does all the work that the others have not begun, and none waits
 * for another. */
typedef struct hone_threads {
  void (*run)(void* pool, int count, void (*work)(void* job, int thread), void* job);
  void* pool;
} hone_threads;
#endif

namespace hone_cpu {

using Entry = void (*)(void* const* arguments, long task, long thread);
using Work = void (*)(void* job, int thread);

constexpr int kMostThreads = 4096;

class Dealer {
 public:
  Dealer(Entry entry, void* const* arguments, long tasks, int threads)
      : entry_(entry), arguments_(arguments), tasks_(tasks), threads_(threads), next_(threads) {
    for (int task = 0; task < threads; ++task) is_taken_[task] = false;
  }

  static void work(void* dealer, int thread) { static_cast<Dealer*>(dealer)->deal_to(thread); }

 private:
  void deal_to(int thread) {
    offer_first(thread, thread);
    while (__atomic_load_n(&next_, __ATOMIC_RELAXED) < tasks_) {
      const long task = __atomic_fetch_add(&next_, 1, __ATOMIC_RELAXED);
      if (task < tasks_) entry_(arguments_, task, thread);
    }
    for (int other = 1; other < threads_; ++other) offer_first((thread + other) % threads_, thread);
  }

  void offer_first(int task, int thread) {
    if ((task == thread || !__atomic_load_n(&is_taken_[task], __ATOMIC_RELAXED)) &&
        !__atomic_exchange_n(&is_taken_[task], true, __ATOMIC_RELAXED))
      entry_(arguments_, task, thread);
  }

  // With few threads, a helper finds all of this in one cache line.
  alignas(64) Entry entry_;
  void* const* arguments_;
  long tasks_;
  int threads_;
  long next_;
  bool is_taken_[kMostThreads];
};

// Runs every task of the step, and returns when they have ended.
inline void launch(Entry entry, const hone_launch::Step& step, const void* const* buffers,
                   const hone_threads& threads, int64_t repeat = 0) {
  void* arguments[hone_launch::kMostArguments];
  for (int i = 0; i < step.argument_count; ++i) {
    const auto* start =
        static_cast<const char*>(hone_launch::address_of(step.arguments[i], buffers));
    arguments[i] = const_cast<char*>(start + repeat * step.arguments[i].bits);
  }
  const auto tasks = static_cast<long>(step.grid[0]);
  size_t count = step.group[0] < step.grid[0] ? step.group[0] : step.grid[0];
  if (count > kMostThreads) count = kMostThreads;
  if (count == 1) {
    for (long task = 0; task < tasks; ++task) entry(arguments, task, 0);
    return;
  }
  Dealer dealer(entry, arguments, tasks, static_cast<int>(count));
  threads.run(threads.pool, static_cast<int>(count), Dealer::work, &dealer);
}

// Runs the steps of a stage, from `first` up to `end`.
inline void launch_stage(const Entry* entries, const hone_launch::Step* steps, int first, int end,
                         const void* const* buffers, const hone_threads& threads) {
  const int sizes = first < end ? steps[first].repeats : hone_launch::kNull;
  const int64_t repeats = sizes >= 0 ? *static_cast<const int64_t*>(buffers[sizes]) : 1;
  for (int64_t repeat = 0; repeat < repeats; ++repeat) {
    for (int i = first; i < end; ++i) launch(entries[i], steps[i], buffers, threads, repeat);
  }
}

}  // namespace hone_cpu
