// The arrays of a custom kernel in .npz files, by the names of its Arguments.
#pragma once

#include "base/files.h"
#include "schema/custom/definition.h"
#include "schema/elements.h"

namespace hone {

class KernelArrays {
 public:
  // The workload has its definition. With an empty path, every array is filled as its T1 file says.
  KernelArrays(Workload workload, const Path& inputs);

  const TensorBytes& inputs() const { return inputs_; }
  // These arrays are read, and were filled as the T1 file says.
  const std::vector<std::string>& defaulted() const { return defaulted_; }
  // Gives each written array's name and shape, which is that of its input, or else flat.
  std::map<std::string, Shape> outputs() const;
  std::string to_npz(const TensorBytes& results) const;

 private:
  Workload workload_;
  TensorBytes inputs_;
  std::map<std::string, Shape> shapes_;
  std::vector<std::string> defaulted_;
};

}  // namespace hone
