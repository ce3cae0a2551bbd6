// Random workloads, for property tests.
#pragma once

#include <random>
#include <string>
#include <vector>

#include "kernels/space/family.h"

namespace hone::test {

class WorkloadGenerator {
 public:
  using Words = std::vector<std::string>;

  explicit WorkloadGenerator(uint64_t seed) : random_(seed) {}

  uint64_t any() { return random_(); }
  int64_t from(int64_t least, int64_t most) {
    return least + static_cast<int64_t>(any() % (most - least + 1));
  }

  // Draws one that `family` serves, of one of `dtypes`, or of any if that is empty. Without an
  // `isa` it is for the widest. Throws if the family's operator has no line in
  // workload_generator.cc.
  Workload workload(const Family& family, const Words& dtypes = {}, std::string isa = "");

 private:
  std::string pick(const Words& options) { return options[any() % options.size()]; }
  int64_t size(int64_t most);
  std::string axes(const std::string& key, int64_t rank, int64_t least, int64_t most);
  std::string layouts();
  std::string product_types(const Words& dtypes);
  std::string gemm(const Words& dtypes);
  std::string conv(const Words& dtypes);
  std::string conv_sizes();
  std::string max_pool(const Words& dtypes);
  std::string pitch(const char* key, int64_t dense, int64_t batch = 1, int64_t rows = 1);
  std::string gather(const Words& dtypes);
  std::string block_gemm(const Words& dtypes);
  std::string attention(const Words& dtypes);
  std::string epilogue();
  Workload with_ranges(Workload workload);
  // These are in map_generator.cc.
  std::string map(const Words& dtypes);
  Shape strides(const Shape& shape, bool may_repeat);

  std::mt19937_64 random_;
};

}  // namespace hone::test
