// A way to multiply matrices on a GPU: the knobs of a `multiply` kernel, and its launch.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "kernels/gpu/blueprint.h"

namespace hone::gpu {

// `parts` products of matrices.
struct Matrices {
  int64_t parts = 1;
  int64_t rows = 1;
  int64_t columns = 1;
  int64_t taps = 1;
  int64_t tap_words = 1;    // Before they are padded to whole loads.
  bool splits = true;       // This says whether the reduction may be shared between blocks.
  int64_t least_split = 1;  // With fewer shares, a sum of floats could round too much.
};

// Every one has the knobs `load_words` and `split_k`.
class Multiplier {
 public:
  explicit Multiplier(const Matrices& matrices) : matrices_(matrices) {}
  virtual ~Multiplier() = default;

  // Its knobs, after a family's `own`.
  virtual Space space(std::vector<Knob> own) const = 0;
  // The fastest of each shape of tile.
  virtual std::vector<Guess> guesses() const = 0;
  // The packed weights have panels of this width. If it is 1, weights that lie by output can be
  // read in place.
  virtual int64_t panel_columns(const Config&) const { return 1; }
  // Adds the kernel's constants, and the launch of `multiply`.
  virtual void launch(const Config& config, std::vector<std::string> arguments,
                      Blueprint& blueprint) const = 0;

  int64_t tap_words(const Config& config) const {
    return round_up(matrices_.tap_words, number(config, "load_words"));
  }
  // The columns of one packed matrix.
  int64_t packed_columns(const Config& config) const {
    return round_up(matrices_.columns, panel_columns(config));
  }

 protected:
  // Keeps those of the ascending `counts` that are not too few, or else the least that will do.
  std::vector<int64_t> exact_enough(std::vector<int64_t> counts) const {
    std::erase_if(counts, [&](int64_t count) { return count < matrices_.least_split; });
    if (counts.empty()) counts.push_back(matrices_.least_split);
    return counts;
  }

  Matrices matrices_;
};

// The ascending `values` up to the first that reaches `enough`.
inline std::vector<int64_t> up_to(std::vector<int64_t> values, int64_t enough) {
  const auto last = std::lower_bound(values.begin(), values.end(), enough);
  if (last != values.end()) values.erase(last + 1, values.end());
  return values;
}

// A family whose work is done by a Multiplier.
class MultiplyingFamily : public ProductFamily {
 public:
  virtual std::unique_ptr<Multiplier> multiplier(const Matrices& matrices, const Workload& workload,
                                                 const Target& target) const = 0;
};

}  // namespace hone::gpu
