// A workload's reference result, in memory that can outlive the process which computed it.
#pragma once

#include "base/mapping.h"
#include "schema/elements.h"

namespace hone {

class Referee;

class Expected {
 public:
  // The size of the file that holds one.
  static int64_t bytes_for(const Workload& workload);

  // `file` has that size, and is all zeros or else holds this workload's. With none, the memory is
  // this process's own. Throws std::bad_alloc.
  explicit Expected(const Workload& workload, int file = -1);

  // Gives the seed of the inputs that the result is for, or 0 until it has been sealed.
  uint64_t seed() const { return header().seed; }
  // Gives the largest of the finite outputs' magnitudes.
  double largest() const { return header().largest; }

  // `slack` is empty, or has room for each output's own bound.
  void compute(const TensorViews& inputs, std::span<double> slack = {},
               const Referee* referee = nullptr);
  // Makes it read-only, so that no stray kernel spoils it for the next.
  void seal(uint64_t seed);

  // Calls `use` with a pointer to the outputs. A small workload's are float64. A large one's take
  // four bytes each, which adds 2^-24 to an error at most.
  template <class Use>
  void with_outputs(Use use) const {
    void* outputs = mapping_.get() + sizeof(Header);
    if (is_wide(workload_)) return use(static_cast<double*>(outputs));
    if (workload_.out == Element::s32) return use(static_cast<int32_t*>(outputs));
    use(static_cast<float*>(outputs));
  }

 private:
  struct Header {
    uint64_t seed;
    double largest;
  };

  static bool is_wide(const Workload& workload);
  Header& header() const { return *reinterpret_cast<Header*>(mapping_.get()); }

  Workload workload_;
  Mapping mapping_;
};

}  // namespace hone
