#include "base/resources.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <climits>

#include "base/error.h"
#include "base/files.h"
#include "base/numbers.h"
#include "base/text.h"

namespace hone {
namespace {

// This process's control group and those above it, each of which can have limits.
std::vector<Path> control_groups() {
  std::vector<Path> groups = {"/sys/fs/cgroup"};
  for (const std::string& line : split(read_if_present("/proc/self/cgroup").value_or(""), '\n')) {
    if (!line.starts_with("0::/")) continue;
    for (const Path& part : Path(line.substr(4))) groups.push_back(groups.back() / part);
  }
  return groups;
}

int64_t memory_limit(const char* key, bool less_used) {
  const std::string line = field_of(read_if_present("/proc/meminfo").value_or(""), key);
  const std::optional<int64_t> kib = parse_integer(split(line, ' ')[0]);
  int64_t bytes = kib ? *kib * 1024 : sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  for (const Path& group : control_groups()) {
    const std::optional<int64_t> most = number_in(group / "memory.max");
    if (!most) continue;
    const std::vector<std::string> used =
        split_words(read_if_present(group / "memory.stat").value_or(""));
    const bool counts = less_used && used.size() > 1 && used[0] == "anon";
    bytes = std::min(bytes, *most - (counts ? parse_integer(used[1]).value_or(0) : 0));
  }
  return bytes;
}

}  // namespace

int64_t core_quota() {
  int64_t cores = INT_MAX;
  for (const Path& group : control_groups()) {
    std::vector<std::string> words = split_words(read_if_present(group / "cpu.max").value_or(""));
    words.resize(2);
    const int64_t quota = parse_integer(words[0]).value_or(0);
    const int64_t period = parse_integer(words[1]).value_or(0);
    if (quota > 0 && period > 0) cores = std::min(cores, ceil_div(quota, period));
  }
  return cores;
}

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

int64_t total_memory() { return memory_limit("MemTotal", false); }
int64_t available_memory() { return memory_limit("MemAvailable", true); }

void require_memory(int64_t bytes, const char* what) {
  const int64_t available = available_memory();
  if (bytes > available) {
    fail("{} takes {} MiB of memory, but this machine has {} MiB free", what, bytes >> 20,
         available >> 20);
  }
}

}  // namespace hone
