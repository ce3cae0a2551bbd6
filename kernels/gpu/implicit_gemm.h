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

  // Describes the matrices, which have `per_word` elements in a word.
  static Matrices matrices_of(const Workload& workload, int64_t per_word);

 private:
  struct Plan;

  // Floats that lie as [k][n] are read where they are if n and the pitches are multiples of this.
  // With 0 they are transposed first.
  virtual int64_t kn_multiple(const Config&, int64_t /*per_word*/) const { return 0; }
  // Tells whether this target gets its 16-bit floats widened in a pass of their own after all.
  virtual bool widens_first(const Target&) const { return false; }
  // Tells whether the kernel rounds to TF32 what it reads in place.
  virtual bool rounds_to_tf32(const Config&) const { return false; }
  bool packs_weights(const Plan& plan, const Workload& workload, const Config& config) const;

  std::string main_file_;
  int64_t halves_per_word_;
};

}  // namespace hone::gpu
