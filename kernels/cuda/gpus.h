// This machine's NVIDIA GPUs, and where their libraries are.
#pragma once

#include <string>
#include <vector>

#include "base/shared_library.h"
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

// Says where the toolkit's libraries are looked for after the loader's own places.
std::vector<std::string> toolkit_folders();

// `stem` is the file's name up to the major version, which is the newest that the driver runs.
SharedLibrary toolkit_library(const std::string& what, const std::string& stem);

}  // namespace hone::cuda
