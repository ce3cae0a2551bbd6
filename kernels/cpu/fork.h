// GNU's OpenMP runtime takes its threads to be there still in a forked child, and waits for them
// for ever. So they are ended before each fork, and both processes make new ones when they next
// need them. It stands alone, because exported libraries get a copy.
#pragma once

#include <pthread.h>

namespace hone_fork {

// The type of omp_pause_resource_all.
using Pause = int (*)(int);

// Only the first call counts. The runtime must stay loaded as long as the caller does.
static inline void pause_before_forks(Pause given) {
  constexpr int kSoftly = 1;
  static Pause pause = nullptr;
  Pause none = nullptr;
  if (given != nullptr &&
      __atomic_compare_exchange_n(&pause, &none, given, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST))
    pthread_atfork([] { pause(kSoftly); }, nullptr, nullptr);
}

}  // namespace hone_fork
