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

  // These are the values of `split_k`.
  std::vector<int64_t> splits() const {
    return exact_enough(
        up_to({1, 2, 3, 4, 6, 8, 12, 16, 24, 32}, matrices_.splits ? steps() / 32 : 1));
  }
  // Beside the fewest, only powers of two that leave each share some work are guessed.
  std::vector<int64_t> guessed_splits() const {
    std::vector<int64_t> counts = splits();
    std::erase_if(counts, [&, fewest = counts[0]](int64_t count) {
      return count > fewest && (16 % count != 0 || count * 32 > steps());
    });
    return counts;
  }
  // Estimates the launch that adds up the shares.
  double split_cycles(int64_t splits, const Target& target) const {
    const int64_t outputs = matrices_.parts * matrices_.rows * matrices_.columns;
    return splits > 1 ? pass_cycles((splits + 1) * outputs * 4, target) : 0;
  }
  int64_t steps() const { return matrices_.taps * matrices_.tap_words; }

  Matrices matrices_;
};

// A family whose work is done by a Multiplier.
class MultiplyingFamily : public ProductFamily {
 public:
  bool takes_strides() const final { return true; }
  virtual std::unique_ptr<Multiplier> multiplier(const Matrices& matrices, const Workload& workload,
                                                 const Target& target) const = 0;
};

}  // namespace hone::gpu
