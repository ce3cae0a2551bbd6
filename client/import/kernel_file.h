// A T1 file, with the source and the data that it names, as a custom workload. See docs/custom.md.
#pragma once

#include <string_view>

#include "base/files.h"
#include "schema/job.h"

namespace hone {

struct KernelFile {
  Workload workload;
  // This is what its Budget and Search ask for; 0 where they are silent.
  double seconds = 0;
  int64_t trials = 0;
  double share_of_configs = 0;
  Strategy strategy = Strategy::automatic;
};

bool is_kernel_file(std::string_view bytes, const Path& path);

// Errors name the file and the place in it.
KernelFile parse_kernel_file(std::string_view bytes, const Path& path);

// Gives a kernel with the same space, which needs none of the other files.
Workload parse_kernel_space(std::string_view bytes, const Path& path);

}  // namespace hone
