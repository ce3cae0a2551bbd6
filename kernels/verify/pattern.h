// A tensor's test data, which a large one need not keep: it is made of runs from a small pool. Each
// run starts at a scattered place, so a read from a wrong address finds another value.
#pragma once

#include "schema/ops/operator.h"

namespace hone {

class Pattern {
 public:
  // `pool` has a value for each of the tensor's elements, or else kPoolElements of them.
  Pattern(const Tensor& tensor, const Values& pool);

  void copy_to(std::span<std::byte> bytes) const;
  bool matches(const View& bytes) const;
  // All the tensor's bytes, which may be a copy.
  View whole() const;

 private:
  template <class Visit>
  void for_each_run(Visit visit) const;

  int64_t size_;
  int64_t unit_;
  Bytes pool_;
};

}  // namespace hone
