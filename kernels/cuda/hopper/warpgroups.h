// The knobs of device.cc, with their constraints and a model for guessing them.
#pragma once

#include "kernels/gpu/multiplier.h"

namespace hone::cuda {

class Warpgroups final : public gpu::Multiplier {
 public:
  Warpgroups(const gpu::Matrices& matrices, const Workload& workload, const Target& target);

  Space space(std::vector<Knob> own) const override;
  std::vector<Guess> guesses() const override;
  void launch(const Config& config, std::vector<std::string> arguments,
              gpu::Blueprint& blueprint) const override;

 private:
  struct Block;

  // These three are the constraints.
  bool has_registers(const Block& block) const;
  bool can_copy(const Block& block) const;
  static bool has_stages(const Block& block);

  int64_t count(const Block& block, int64_t splits) const;
  double cycles(const Block& block, int64_t splits) const;
  Guess best_pipeline(Block block) const;

  Target target_;
  bool has_maps_;
  bool has_groups_;
  bool sums_inputs_;
};

}  // namespace hone::cuda
