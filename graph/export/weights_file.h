// Writes the file that standalone/weights.h describes.
#pragma once

#include "graph/run/loaded_plan.h"

namespace hone::graph {

struct WeightsFile {
  std::string build;  // This is a digest of the weights and of the kernels that read them.
  int64_t bytes = 0;
  uint64_t checksum = 0;
  std::vector<std::vector<int64_t>> offsets;  // Each block of each plan has one.
};

// Equal blocks are stored once.
WeightsFile write_weights_file(const std::vector<LoadedPlan>& plans, const Path& path);

}  // namespace hone::graph
