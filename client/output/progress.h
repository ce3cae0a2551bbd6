// A job's progress on standard error: a live bar on a terminal, and otherwise a line now and then.
#pragma once

#include <string>

#include "schema/job.h"

namespace hone {

class ProgressBar {
 public:
  ProgressBar();
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() { clear(); }

  void show(const JobStatus& status);
  // `progress` runs from 0 to 1.
  void show(double progress, const std::string& state);
  // Makes room for other output.
  void clear() const;

 private:
  void show_line(const std::string& line);

  bool live_;
  double next_line_ = 0;
};

// "[#####---------------]  25%  120 trials  ETA 0:45  gemm m=64 n=64 k=64".
std::string progress_line(const JobStatus& status);

}  // namespace hone
