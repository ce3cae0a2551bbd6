#include "client/libhone/misses.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "schema/workload_text.h"
#include "store/database_files.h"

namespace hone {
namespace {

Descriptor open_locked(const Path& path) {
  Descriptor file(open(path.c_str(), O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0666));
  if (!file || flock(file.get(), LOCK_EX) != 0)
    reject("cannot record misses in {}: {}", path.string(), std::strerror(errno));
  return file;
}

}  // namespace

void Misses::record_in(const Path& path) {
  // A slip of the arguments must not append to the snapshot, a database or a key.
  const std::string head = path.empty() ? "" : contents(open_locked(path), 4096);
  if (head.find('\0') != std::string::npos)
    reject("cannot record misses in {}: it is not a text file", path.string());
  if (holds_key(head)) reject("cannot record misses in {}: it holds a key", path.string());
  const std::lock_guard lock(mutex_);
  path_ = path.empty() ? path : std::filesystem::absolute(path);
  recorded_.clear();
}

void Misses::add(const Problem& problem) {
  const std::lock_guard lock(mutex_);
  const std::string workload = to_text(problem.workload);
  if (path_.empty() || recorded_.contains(workload)) return;
  const Descriptor file = open_locked(path_);
  const std::string before = contents(file, static_cast<size_t>(lseek(file.get(), 0, SEEK_END)));
  for (const std::string& line : split(before, '\n')) recorded_.emplace(trim(split(line, '#')[0]));
  if (recorded_.contains(workload)) return;
  const std::string line =
      fmt::format("{}{}  # {}, {}\n", before.empty() || before.ends_with('\n') ? "" : "\n",
                  workload, problem.target.name(), name(problem.cache));
  if (write(file.get(), line.data(), line.size()) != std::ssize(line)) {
    // Half a line could be another workload.
    const bool undone = ftruncate(file.get(), std::ssize(before)) == 0;
    fail("cannot record a miss in {}{}", path_.string(), undone ? "" : ", whose end is now cut");
  }
  recorded_.insert(workload);
}

}  // namespace hone
