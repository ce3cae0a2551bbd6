// A user's kernel by its name, as a text without `source` gives it. It is no workload yet: the
// stored records say which source it means. See kernels/lookup/named_kernels.h.
#pragma once

#include <optional>

#include "schema/tensor.h"

namespace hone {

struct NamedKernel {
  static const Operator& op();

  std::string name;
  std::optional<BackendId> backend;  // Without one, it may have any language.
  Shape size;                        // Without one, it stands for each that is tuned.

  bool operator==(const NamedKernel&) const = default;
};

}  // namespace hone
