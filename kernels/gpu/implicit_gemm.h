// The host's side of device/windows.h and device/rows.h, which several families share.
#pragma once

#include "kernels/gpu/multiplier.h"

namespace hone::gpu {

class ImplicitGemm : public MultiplyingFamily {
 public:
  Space space(const Workload& workload, const Target& target) const override;
  std::vector<Guess> guesses(const Workload& workload, const Target& target) const override;
  Program generate(const Workload& workload, const Target& target,
                   const Config& config) const override;

 protected:
  // `halves_per_word` is 2 if 16-bit floats are multiplied as they are, and 1 if they are widened.
  ImplicitGemm(std::string main_file, int64_t halves_per_word)
      : main_file_(std::move(main_file)), halves_per_word_(halves_per_word) {}

 private:
  struct Plan;

  std::string main_file_;
  int64_t halves_per_word_;
};

}  // namespace hone::gpu
