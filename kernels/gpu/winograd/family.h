// The host's side of transforms.h and matrices.h. Each back end adds its way to multiply.
#pragma once

#include "kernels/gpu/multiplier.h"
#include "kernels/winograd/patches.h"

namespace hone::gpu {

class Winograd : public MultiplyingFamily {
 public:
  std::string name() const override { return "winograd"; }
  std::optional<std::string> refusal(const Workload& workload, const Target&) const override;
  Space space(const Workload& workload, const Target& target) const override;
  std::vector<Guess> guesses(const Workload& workload, const Target& target) const override;
  double expected_error(const Workload& workload, const Target& target,
                        const Config& config) const override;
  double saving() const override { return kWinogradSaving; }
  bool has_plain_sums() const override { return false; }
  Program generate(const Workload& workload, const Target& target,
                   const Config& config) const override;

 protected:
  // The transforms of a patch with more than `roomy_points` in a plane spill their registers.
  Winograd(std::string main_file, int64_t roomy_points)
      : main_file_(std::move(main_file)), roomy_points_(roomy_points) {}

 private:
  std::string main_file_;
  int64_t roomy_points_;
};

}  // namespace hone::gpu
