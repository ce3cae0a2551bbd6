// The knobs of device/vector_tile.h, with their constraints and a model for guessing them.
#pragma once

#include "kernels/gpu/multiplier.h"

namespace hone::opencl {

// Tells how a workload's factors reach the tiles.
struct VectorOperands {
  bool has_halves = false;      // A word has two floats, which are widened in registers.
  bool sums_in_halves = false;  // They are multiplied as they are, where the device can.
  bool offers_image = false;    // The weights are packed once, and so can be read as an image.
};

class VectorTiles : public gpu::Multiplier {
 public:
  VectorTiles(const gpu::Matrices& matrices, const Target& target, VectorOperands operands = {})
      : Multiplier(matrices),
        target_(target),
        traits_(gpu::traits_of(target)),
        operands_(operands) {}

  Space space(std::vector<Knob> own) const override;
  std::vector<Guess> guesses() const override;
  int64_t panel_columns(const Config& config) const override {
    return number(config, "vector_width") * number(config, "vectors_per_thread");
  }
  void launch(const Config& config, std::vector<std::string> arguments,
              gpu::Blueprint& blueprint) const override;

 private:
  std::vector<int64_t> splits() const;
  Guess guess(int64_t rows, int64_t width, int64_t vectors, int64_t split) const;

  Target target_;
  gpu::Traits traits_;
  VectorOperands operands_;
};

}  // namespace hone::opencl
