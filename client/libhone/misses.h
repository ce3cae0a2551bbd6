// A workload file of what a deployment asked for and did not find tuned.
#pragma once

#include <mutex>
#include <set>

#include "base/files.h"
#include "schema/trial.h"

namespace hone {

// It is thread-safe. Several processes may share one file.
class Misses {
 public:
  // An empty path ends the recording. Throws unless the file can be written.
  void record_in(const Path& path);
  void add(const Problem& problem);

 private:
  std::mutex mutex_;
  Path path_;
  std::set<std::string> recorded_;
};

}  // namespace hone
