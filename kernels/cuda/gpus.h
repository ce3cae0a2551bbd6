// This machine's NVIDIA GPUs.
#pragma once

#include <string>
#include <vector>

#include "schema/target.h"

namespace hone::cuda {

struct Gpu {
  int number = 0;
  Target target;
  std::string bus_address;
  int64_t shared_bytes = 0;  // The most for one block.
};

// The result is never empty: throws `unavailable`, with the reason. It makes no context.
std::vector<Gpu> find_gpus();

// "13.0".
std::string driver_version_text();

}  // namespace hone::cuda
