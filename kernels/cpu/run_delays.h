// How long this process's threads have waited for a core while they were ready to run. Linux counts
// that for each thread, so a single sample can be seen to have shared its cores.
#pragma once

#include <cstdint>
#include <vector>

#include "base/files.h"

namespace hone::cpu {

class RunDelays {
 public:
  // Watches the threads that exist now.
  RunDelays();

  // The longest wait of any of them since the last call, in seconds. It is 0 on a system that does
  // not count.
  double longest();

 private:
  struct Thread {
    Descriptor statistics;
    int64_t waited_ns = 0;
  };

  std::vector<Thread> threads_;
};

}  // namespace hone::cpu
