// A workload's tensors, from the files that `hone run` is given. See docs/types.md.
#pragma once

#include <map>

#include "base/files.h"
#include "client/import/npy.h"
#include "schema/ranges.h"

namespace hone {

// `paths` has the .npy files, and the output's name; `quant` is the .npz file of scales, zero
// points and ranges. An empty path was not given. Floats are rounded to the workload's type.
// Rejects what is missing or unused, and any other value that the type cannot hold.
TensorBytes read_tensors(const Workload& workload, std::map<Role, Path> paths, const Path& quant);

// Tells the sizes of a workload's ranges from the shapes of those files.
Shape sizes_in_files(const Workload& workload, const std::map<Role, Path>& paths);

// A batch of one may be written or left out.
Shape without_leading_ones(Shape shape);
// Rejects a value that the tensor's type does not hold. `source` names the array in messages.
Bytes converted(const Array& array, const Tensor& tensor, const std::string& source);

}  // namespace hone
