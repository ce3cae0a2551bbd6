// The knobs of device/pipeline.h, with their constraints and a model for guessing them.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "kernels/gpu/multiplier.h"

namespace hone::gpu {

// Who holds a tile of sums: a thread, or a warp.
struct Holder {
  std::string word;  // In the knobs' names.
  int64_t threads;
  std::vector<int64_t> sizes;   // A tile's side may have these.
  std::vector<int64_t> counts;  // So many holders may lie along a block's side.
  double products_per_cycle;    // This counts words, on one multiprocessor.

  static Holder thread(double products_per_cycle) {
    return {"thread", 1, {1, 2, 4, 8}, {1, 2, 4, 8, 16, 32}, products_per_cycle};
  }
};

class Blocking : public Multiplier {
 public:
  Blocking(const Matrices& matrices, Holder holder, const Target& target);

  Space space(std::vector<Knob> own) const override;
  std::vector<Guess> guesses() const override;
  void launch(const Config& config, std::vector<std::string> arguments,
              Blueprint& blueprint) const override;

 private:
  struct Block;
  Block block_of(const Config& config) const;
  double cycles(const Config& config) const;
  Guess best_pipeline(Config config) const;

  Holder holder_;
  Target target_;
  int64_t most_shared_bytes_;
  std::array<std::string, 4> sides_;  // The knobs: rows of a tile and of tiles, then columns.
};

}  // namespace hone::gpu
