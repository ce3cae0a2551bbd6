#include "kernels/opencl/vector/family.h"

#include "kernels/gpu/implicit_gemm.h"
#include "kernels/opencl/vector_tiles.h"

namespace hone::opencl {
namespace {

class VectorFamily : public gpu::ImplicitGemm {
 public:
  VectorFamily() : ImplicitGemm("kernels/opencl/vector/device.cc", 2) {}

  std::string name() const override { return "vector"; }
  bool runs_on(BackendId backend) const override { return backend == BackendId::opencl; }
  std::optional<std::string> refusal(const Workload&, const Target&) const override {
    return std::nullopt;
  }

  std::unique_ptr<gpu::Multiplier> multiplier(const gpu::Matrices& matrices,
                                              const Workload& workload,
                                              const Target& target) const override {
    const bool has_halves = element_bytes(workload.dtype.input) == 2 && !widens_first(target);
    return std::make_unique<VectorTiles>(
        matrices, target,
        VectorOperands{has_halves, has_halves && workload.dtype.has_half_sums,
                       workload.weights == Weights::constant});
  }

 private:
  // PoCL converts halves in software, which in the inner loop would take most of the time.
  bool widens_first(const Target& target) const override { return target.isa == "cpu"; }
};

}  // namespace

const Family& vector_family() {
  static const VectorFamily family;
  return family;
}

}  // namespace hone::opencl
