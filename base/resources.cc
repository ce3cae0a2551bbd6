#include "base/resources.h"

#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>

#include "base/control_groups.h"
#include "base/error.h"
#include "base/files.h"
#include "base/text.h"

namespace hone {
namespace {

int64_t machine_memory(const char* key) {
  const std::string line = field_of(read_if_present("/proc/meminfo").value_or(""), key);
  const std::optional<int64_t> kib = parse_integer(split(line, ' ')[0]);
  return kib ? *kib * 1024 : sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
}

}  // namespace

int64_t core_quota() { return group_core_quota("/"); }

std::vector<int> usable_processors() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) fail_errno("cannot read the CPU mask");
  std::vector<int> processors;
  for (int processor = 0; processor < CPU_SETSIZE; ++processor) {
    if (CPU_ISSET(processor, &allowed)) processors.push_back(processor);
  }
  return processors;
}

bool try_to_pin_to(const std::vector<int>& processors) {
  cpu_set_t wanted;
  CPU_ZERO(&wanted);
  for (const int processor : processors) CPU_SET(processor, &wanted);
  // Linux leaves out those that are offline, and says nothing unless all are.
  return sched_setaffinity(0, sizeof wanted, &wanted) == 0 && usable_processors() == processors;
}

void pin_to(const std::vector<int>& processors) {
  if (!try_to_pin_to(processors))
    fail("some of the target's processors have gone offline; start the worker again");
}

void allow_more_open_files() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) fail_errno("cannot read the limit on open files");
  limit.rlim_cur = limit.rlim_max;
  if (setrlimit(RLIMIT_NOFILE, &limit) != 0) fail_errno("cannot raise the limit on open files");
}

int64_t total_memory() {
  return std::min(machine_memory("MemTotal"), group_memory_limits("/").total);
}

int64_t available_memory() {
  return std::min(machine_memory("MemAvailable"), group_memory_limits("/").available);
}

void require_memory(int64_t bytes, const char* what) {
  const int64_t available = available_memory();
  if (bytes > available) {
    fail("{} takes {} MiB of memory, but this machine has {} MiB free", what, bytes >> 20,
         available >> 20);
  }
}

}  // namespace hone
