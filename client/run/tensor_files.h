// A workload's tensors, from the files that `hone run` is given. See docs/types.md.
#pragma once

#include <map>

#include "base/files.h"
#include "schema/elements.h"

namespace hone {

// `paths` has the .npy files, and the output's name; `quant` is the .npz file of scales, zero
// points and ranges. An empty path was not given. Floats are rounded to the workload's type.
// Rejects what is missing or unused, and any other value that the type cannot hold.
TensorBytes read_tensors(const Workload& workload, std::map<Role, Path> paths, const Path& quant);

}  // namespace hone
