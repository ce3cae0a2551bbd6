// Runs kernels on the threads of an OpenMP runtime that the program has loaded.
//
// This header stands alone, because exported libraries get a copy.
#pragma once

#include "team.h"

namespace hone_cpu {

// The runtimes of GNU, LLVM and Intel all have these functions.
struct OpenMp {
  void (*parallel)(void (*body)(void*), void* data, unsigned threads, unsigned flags) = nullptr;
  int (*thread_number)() = nullptr;
  int (*in_parallel)() = nullptr;
  int (*proc_bind)() = nullptr;
  int (*pause_resource_all)(int) = nullptr;

  bool is_loaded() const {
    return parallel != nullptr && thread_number != nullptr && in_parallel != nullptr &&
           proc_bind != nullptr;
  }

  // The result points to this object.
  hone_threads threads() const { return {run, const_cast<OpenMp*>(this)}; }

  // A program that has OpenMP bind its threads has confined the caller to one core, where helpers
  // would stay too. One that calls from a parallel region has the other cores busy. Both get
  // OpenMP's threads.
  hone_threads default_threads() const {
    return is_loaded() && (proc_bind() != 0 || in_parallel() != 0) ? threads() : kOwnTeam;
  }

  // GNU's runtime takes its threads to be there still in a forked child, and waits for them for
  // ever. So they are ended before each fork, and both processes make new ones when they next need
  // them. Only the first call counts, and the runtime must stay loaded from then on.
  void pause_before_forks() const {
    constexpr int kSoftly = 1;
    static int (*pause)(int) = nullptr;
    int (*none)(int) = nullptr;
    if (pause_resource_all != nullptr && __atomic_load_n(&pause, __ATOMIC_RELAXED) == nullptr &&
        __atomic_compare_exchange_n(&pause, &none, pause_resource_all, false, __ATOMIC_SEQ_CST,
                                    __ATOMIC_SEQ_CST))
      pthread_atfork([] { pause(kSoftly); }, nullptr, nullptr);
  }

 private:
  static void run(void* pool, int count, Work work, void* job) {
    struct Region {
      const OpenMp& runtime;
      Work work;
      void* job;
    } region{*static_cast<const OpenMp*>(pool), work, job};
    region.runtime.pause_before_forks();
    const auto body = [](void* data) {
      const Region& own = *static_cast<const Region*>(data);
      own.work(own.job, own.runtime.thread_number());
    };
    region.runtime.parallel(body, &region, count, 0);
  }
};

}  // namespace hone_cpu
