#include "kernels/cuda/tensor_core/family.h"

#include "kernels/cuda/architecture.h"
#include "kernels/gpu/blocking.h"
#include "kernels/gpu/implicit_gemm.h"

namespace hone::cuda {
namespace {

class TensorCoreFamily : public gpu::ImplicitGemm {
 public:
  TensorCoreFamily() : ImplicitGemm("kernels/cuda/tensor_core/device.cc", 2) {}

  std::string name() const override { return "tensor_core"; }
  bool runs_on(BackendId backend) const override { return backend == BackendId::cuda; }

  // f32 would have to pass through a narrower type.
  std::optional<std::string> refusal(const Workload& workload,
                                     const Target& target) const override {
    if (workload.dtype == DataType::f32) return "another dtype than f32";
    const int64_t least = workload.dtype == DataType::bf16 || workload.dtype.is_tf32 ? 80 : 75;
    if (capability_of(target.isa) < least) return fmt::format("sm_{} or later", least);
    return std::nullopt;
  }

  std::unique_ptr<gpu::Multiplier> multiplier(const gpu::Matrices& matrices, const Workload&,
                                              const Target& target) const override {
    return std::make_unique<gpu::Blocking>(
        matrices, gpu::Holder{"warp", 32, {16, 32, 64}, {1, 2, 4, 8}, 512}, target);
  }

 private:
  int64_t kn_multiple(const Config&, int64_t per_word) const override {
    return per_word == 2 ? 8 : 1;
  }
  bool rounds_to_tf32(const Config&) const override { return true; }
};

}  // namespace

const Family& tensor_core_family() {
  static const TensorCoreFamily family;
  return family;
}

}  // namespace hone::cuda
