#include "kernels/cpu/run_delays.h"

#include <fcntl.h>

#include <algorithm>
#include <utility>

#include "base/text.h"

namespace hone::cpu {

RunDelays::RunDelays() {
  for (const Path& thread : entries_of("/proc/self/task"))
    threads_.push_back({Descriptor(open((thread / "schedstat").c_str(), O_RDONLY | O_CLOEXEC))});
  longest();
}

double RunDelays::longest() {
  constexpr size_t kLongestLine = 80;
  int64_t longest_ns = 0;
  for (Thread& thread : threads_) {
    const std::vector<std::string> figures = split(contents(thread.statistics, kLongestLine), ' ');
    if (figures.size() < 2) continue;
    const int64_t now = parse_integer(figures[1]).value_or(0);
    longest_ns = std::max(longest_ns, now - std::exchange(thread.waited_ns, now));
  }
  return static_cast<double>(longest_ns) * 1e-9;
}

}  // namespace hone::cpu
