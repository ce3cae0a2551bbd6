// The memory in which runners keep a workload's reference result. It belongs to the worker, so a
// runner that follows a crash does not compute the result again.
#pragma once

#include <string>

#include "base/files.h"
#include "schema/workload.h"

namespace hone {

class ReferenceFile {
 public:
  // Before a runner is prepared for the workload. It keeps what it holds if that is for the same.
  void assign(const Workload& workload);
  // For a PlanRun it holds the data and the result instead, and starts with so many zeros.
  void hold(int64_t bytes);
  void write(int64_t at, std::string_view bytes) const;
  std::string read(int64_t at, size_t count) const;
  void clear();

  int descriptor() const { return file_.get(); }

 private:
  Descriptor file_ = memory_file();
  std::string workload_;
};

}  // namespace hone
