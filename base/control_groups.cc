#include "base/control_groups.h"

#include <algorithm>

#include "base/numbers.h"
#include "base/text.h"

namespace hone {
namespace {

// Gives the folders of the process's group and of those above it, in one hierarchy. Version 1 has a
// hierarchy for each controller, and version 2 a single one without a name. In a container, the top
// folder may be the process's own group, and those below it then do not exist.
std::vector<Path> groups_of(const Path& root, const std::string& controller) {
  std::vector<Path> groups = {root / "sys/fs/cgroup" / controller};
  for (const std::string& line :
       split(read_if_present(root / "proc/self/cgroup").value_or(""), '\n')) {
    // A line reads like "4:cpu,cpuacct:/slurm/job_7", and the path may hold colons too.
    const size_t path = line.find(":/");
    if (path == std::string::npos) continue;
    const std::string names = split(line, ':')[1];
    if (std::ranges::count(split(names, ','), controller) == 0) continue;
    for (const Path& part : Path(line.substr(path + 2))) groups.push_back(groups.back() / part);
  }
  return groups;
}

int64_t memory_statistic(const Path& group, const std::string& key) {
  for (const std::string& line : split(read_if_present(group / "memory.stat").value_or(""), '\n')) {
    if (line.starts_with(key + " ")) return parse_integer(line.substr(key.size() + 1)).value_or(0);
  }
  return 0;
}

}  // namespace

int64_t group_core_quota(const Path& root) {
  int64_t cores = INT_MAX;
  // Without a limit, version 1 has a quota of -1, and version 2 of "max".
  const auto limit = [&](std::optional<int64_t> quota, std::optional<int64_t> period) {
    if (quota.value_or(0) > 0 && period.value_or(0) > 0)
      cores = std::min(cores, ceil_div(*quota, *period));
  };
  for (const Path& group : groups_of(root, "cpu"))
    limit(number_in(group / "cpu.cfs_quota_us"), number_in(group / "cpu.cfs_period_us"));
  for (const Path& group : groups_of(root, "")) {
    const auto words = split_words(read_if_present(group / "cpu.max").value_or(""));
    if (words.size() == 2) limit(parse_integer(words[0]), parse_integer(words[1]));
  }
  return cores;
}

MemoryLimits group_memory_limits(const Path& root) {
  MemoryLimits limits;
  const auto limit = [&](const Path& group, const char* file, const char* anonymous) {
    const std::optional<int64_t> most = number_in(group / file);
    if (!most) return;
    limits.total = std::min(limits.total, *most);
    limits.available = std::min(limits.available, *most - memory_statistic(group, anonymous));
  };
  for (const Path& group : groups_of(root, "memory"))
    limit(group, "memory.limit_in_bytes", "total_rss");
  for (const Path& group : groups_of(root, "")) limit(group, "memory.max", "anon");
  return limits;
}

}  // namespace hone
