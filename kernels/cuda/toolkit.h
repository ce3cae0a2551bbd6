// Finds NVIDIA's libraries: in a toolkit, in a conda environment, or in the wheels that PyTorch
// brings.
#pragma once

#include <string>
#include <vector>

#include "base/shared_library.h"

namespace hone::cuda {

// Says where they are looked for after the loader's own places, in order.
std::vector<std::string> toolkit_folders();

// `stem` is the file's name up to the major version, which is the newest that the driver runs.
// These two throw `unavailable`.
SharedLibrary toolkit_library(const std::string& what, const std::string& stem);
// It is ready to compile.
SharedLibrary open_nvrtc();

}  // namespace hone::cuda
