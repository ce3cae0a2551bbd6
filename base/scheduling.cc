#include "base/scheduling.h"

#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdint>

namespace hone {
namespace {

// This is Linux's sched_attr, which glibc declares only from version 2.41 on.
struct SchedulingAttributes {
  uint32_t size = sizeof(SchedulingAttributes);
  uint32_t policy = 0;
  uint64_t flags = 0;
  int32_t niceness = 0;
  uint32_t priority = 0;
  uint64_t turn_nanoseconds = 0;
  uint64_t deadline = 0;
  uint64_t period = 0;
};

// Linux keeps the niceness within its range.
void schedule(int more_niceness, uint64_t turn_nanoseconds) {
  constexpr uint64_t kKeepPolicy = 8;
  const SchedulingAttributes attributes{.flags = kKeepPolicy,
                                        .niceness = getpriority(PRIO_PROCESS, 0) + more_niceness,
                                        .turn_nanoseconds = turn_nanoseconds};
  syscall(SYS_sched_setattr, 0, &attributes, 0);
}

}  // namespace

void prefer_short_turns() { schedule(0, 100'000); }

void yield_to_other_threads() { schedule(10, 0); }

}  // namespace hone
