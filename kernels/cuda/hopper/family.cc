#include "kernels/cuda/hopper/family.h"

#include "kernels/cuda/architecture.h"
#include "kernels/cuda/hopper/warpgroups.h"
#include "kernels/gpu/implicit_gemm.h"

namespace hone::cuda {
namespace {

class HopperFamily final : public gpu::ImplicitGemm {
 public:
  HopperFamily() : ImplicitGemm("kernels/cuda/hopper/device.cc", 2) {}

  std::string name() const override { return "hopper"; }
  bool runs_on(BackendId backend) const override { return backend == BackendId::cuda; }

  std::optional<std::string> refusal(const Workload& workload,
                                     const Target& target) const override {
    if (workload.dtype == DataType::f32) return "another dtype than f32";
    if (capability_of(target.isa) != capability_of(kHopperOnly)) return "sm_90";
    return std::nullopt;
  }

  std::unique_ptr<gpu::Multiplier> multiplier(const gpu::Matrices& matrices,
                                              const Workload& workload,
                                              const Target& target) const override {
    return std::make_unique<Warpgroups>(matrices, workload, target);
  }

 private:
  // wgmma transposes only halves, and each block of a cluster fetches whole strips of them.
  int64_t kn_multiple(const Config& config, int64_t per_word) const override {
    return per_word == 2 && number(config, "block_columns") % (64 * number(config, "cluster")) == 0
               ? 8
               : 0;
  }
  bool rounds_to_tf32(const Config& config) const override { return number(config, "tma") != 0; }
};

}  // namespace

const Family& hopper_family() {
  static const HopperFamily family;
  return family;
}

}  // namespace hone::cuda
