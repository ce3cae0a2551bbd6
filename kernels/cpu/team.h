// Hone's own threads for kernels: each calling thread has a team of helpers, which it keeps until
// it ends.
//
// OpenMP and pthreadpool end each loop with a barrier that every thread must reach. On a busy host
// one of them is often without a core, and a kernel of microseconds then takes a slice of the
// scheduler. Here work is only offered to a helper, and the offer is withdrawn if the caller gets
// through it first.
//
// This header stands alone and needs only libc, because exported libraries get a copy.
#pragma once

#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdlib>
#include <ctime>
#include <new>

#include "tasks.h"

namespace hone_cpu {

// Waking a thread takes some tens of microseconds, so after this long it costs a run little.
constexpr long kSpinNanoseconds = 500'000;

// Helpers round, and flush subnormal numbers, as their caller does. Or else a result would depend
// on who took which task.
#if defined(__x86_64__)
inline unsigned long float_control() { return __builtin_ia32_stmxcsr() & ~0x3fU; }
inline void set_float_control(unsigned long bits) { __builtin_ia32_ldmxcsr(bits); }
inline void relax() { __builtin_ia32_pause(); }
#else
inline unsigned long float_control() {
  unsigned long bits = 0;
  __asm__ volatile("mrs %0, fpcr" : "=r"(bits));
  return bits;
}
inline void set_float_control(unsigned long bits) {
  __asm__ volatile("msr fpcr, %0" : : "r"(bits));
}
inline void relax() { __asm__ volatile("isb"); }
#endif

// Only one thread at a time may use a Team.
class Team {
 public:
  // Each helper calls `on_start`, if there is one, with its number. The caller is number 0.
  explicit Team(void (*on_start)(int thread) = nullptr) : on_start_(on_start) {}
  Team(const Team&) = delete;
  Team& operator=(const Team&) = delete;
  ~Team() {
    for (Helper* helper = first_; helper != nullptr; helper = helper->next) {
      helper->change_to(kEnd);
      pthread_join(helper->handle, nullptr);
    }
    forget_helpers();
  }

  hone_threads threads() { return {run, this}; }

  // A forked child has none of its parent's threads, and starts new ones when it needs them.
  void forget_helpers() {
    for (Helper* next = nullptr; first_ != nullptr; first_ = next) {
      next = first_->next;
      free(first_);
    }
  }

 private:
  // kAsleep is kIdle with the helper in a futex, and kAwaited is kBusy with the caller in one.
  enum State : int { kIdle, kAsleep, kOffered, kBusy, kAwaited, kEnd };

  struct alignas(128) Helper {
    int read() const { return __atomic_load_n(&state, __ATOMIC_ACQUIRE); }
    bool try_change(int from, int to) {
      return __atomic_compare_exchange_n(&state, &from, to, false, __ATOMIC_ACQ_REL,
                                         __ATOMIC_ACQUIRE);
    }
    void change_to(int to) {
      const int before = __atomic_exchange_n(&state, to, __ATOMIC_ACQ_REL);
      if (before == kAsleep || before == kAwaited)
        syscall(SYS_futex, &state, FUTEX_WAKE_PRIVATE, 1);
    }

    // Spins while the state is `from`, and then sleeps. An idle helper lets others have its core
    // meanwhile, since nobody waits for it.
    void await_change(int from, int sleeping) {
      for (long spins = 1, start = 0; read() == from; ++spins) {
        relax();
        if (spins % 1024 != 0) continue;
        timespec time{};
        clock_gettime(CLOCK_MONOTONIC, &time);
        const long now = time.tv_sec * 1'000'000'000 + time.tv_nsec;
        if (start == 0) start = now;
        if (now - start > kSpinNanoseconds && try_change(from, sleeping)) break;
        if (from == kIdle) sched_yield();
      }
      while (read() == sleeping) syscall(SYS_futex, &state, FUTEX_WAIT_PRIVATE, sleeping, nullptr);
    }

    int thread;
    void (*on_start)(int);
    int state = kIdle;
    Work work = nullptr;
    void* job = nullptr;
    unsigned long control = 0;
    pthread_t handle{};
    Helper* next = nullptr;
  };

  static void* help(void* given) {
    Helper& helper = *static_cast<Helper*>(given);
    if (helper.on_start != nullptr) helper.on_start(helper.thread);
    while (helper.read() != kEnd) {
      helper.await_change(kIdle, kAsleep);
      if (!helper.try_change(kOffered, kBusy)) continue;
      if (float_control() != helper.control) set_float_control(helper.control);
      helper.work(helper.job, helper.thread);
      helper.change_to(kIdle);
    }
    return nullptr;
  }

  // It gives null if the system has no thread to spare, and the others then do that one's share.
  Helper* start_helper(int thread) const {
    void* memory = aligned_alloc(alignof(Helper), sizeof(Helper));
    if (memory == nullptr) return nullptr;
    auto* helper = new (memory) Helper{thread, on_start_};
    if (pthread_create(&helper->handle, nullptr, help, helper) == 0) return helper;
    free(memory);
    return nullptr;
  }

  static void run(void* pool, int count, Work work, void* job) {
    Team& team = *static_cast<Team*>(pool);
    const unsigned long control = float_control();
    Helper** link = &team.first_;
    for (int thread = 1; thread < count; ++thread) {
      if (*link == nullptr) *link = team.start_helper(thread);
      Helper* helper = *link;
      if (helper == nullptr) break;
      link = &helper->next;
      helper->work = work;
      helper->job = job;
      helper->control = control;
      helper->change_to(kOffered);
    }
    work(job, 0);
    for (Helper* helper = team.first_; helper != nullptr && helper->thread < count;
         helper = helper->next) {
      if (helper->read() != kOffered || !helper->try_change(kOffered, kIdle))
        helper->await_change(kBusy, kAwaited);
    }
  }

  void (*on_start_)(int);
  Helper* first_ = nullptr;
};

// Where the loader can, it gives all the exported libraries in a process this one variable, so that
// they share their teams. The number in its name must rise with any change to the layout of a Team.
struct __attribute__((visibility("default"))) TeamKey {
  pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_key_t key = 0;
  bool exists = false;
};
__attribute__((visibility("default"))) inline TeamKey team_key_1;

inline void make_team_key() {
  const auto disband = [](void* team) {
    static_cast<Team*>(team)->~Team();
    free(team);
  };
  const auto after_fork = [] {
    if (void* team = pthread_getspecific(team_key_1.key))
      static_cast<Team*>(team)->forget_helpers();
  };
  team_key_1.exists = pthread_key_create(&team_key_1.key, disband) == 0 &&
                      pthread_atfork(nullptr, nullptr, after_fork) == 0;
}

inline void run_on_own_team(void* /*pool*/, int count, Work work, void* job) {
  pthread_once(&team_key_1.once, make_team_key);
  if (!team_key_1.exists) return work(job, 0);
  void* team = pthread_getspecific(team_key_1.key);
  if (team == nullptr) {
    team = malloc(sizeof(Team));
    if (team == nullptr || pthread_setspecific(team_key_1.key, new (team) Team) != 0) {
      free(team);
      return work(job, 0);
    }
  }
  const hone_threads threads = static_cast<Team*>(team)->threads();
  threads.run(threads.pool, count, work, job);
}

// These are the helpers of whichever thread makes the call.
constexpr hone_threads kOwnTeam = {run_on_own_team, nullptr};

}  // namespace hone_cpu
