// The knobs of device/vector_tile.h, with their constraints and a model for guessing them.
#pragma once

#include "kernels/gpu/multiplier.h"

namespace hone::opencl {

class VectorTiles : public gpu::Multiplier {
 public:
  VectorTiles(const gpu::Matrices& matrices, const Target& target, bool has_halves = false)
      : Multiplier(matrices),
        target_(target),
        traits_(gpu::traits_of(target)),
        has_halves_(has_halves) {}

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
  bool has_halves_;  // A word has two floats, which are widened in registers.
};

}  // namespace hone::opencl
