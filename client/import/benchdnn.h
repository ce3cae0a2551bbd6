// The problem descriptors of oneDNN's benchdnn: convolution, deconvolution, inner product and
// matmul.
#pragma once

#include <string>
#include <string_view>

#include "schema/ops/gemm.h"
#include "schema/workload.h"

namespace hone {

// Tells whether a line without its comment starts as a descriptor or an option does.
bool is_benchdnn(std::string_view line);

// The workloads that it gives have only a shape, and have not been validated.
class BenchdnnDescriptor {
 public:
  // A convolution and a deconvolution are written alike, so only their sizes can tell them apart.
  struct Plausible {
    bool as_conv = true;
    bool as_deconv = true;
  };

  explicit BenchdnnDescriptor(std::string_view text);

  bool is_matmul() const;
  bool has_filter() const;
  // It must have a filter.
  Plausible plausible() const;
  // A name that ends in `*N` gives the count.
  int64_t count() const { return count_; }

  // Without a filter, the layer is an inner product.
  Workload layer(bool transposed) const;
  Workload matmul(StorageA storage) const;

 private:
  std::string sizes_;
  int64_t count_ = 1;
};

}  // namespace hone
