#include "kernels/gpu/tiled/family.h"

#include "kernels/gpu/blocking.h"
#include "kernels/gpu/implicit_gemm.h"

namespace hone::gpu {
namespace {

class TiledFamily : public ImplicitGemm {
 public:
  TiledFamily() : ImplicitGemm("kernels/gpu/tiled/device.cc", 1) {}

  std::string name() const override { return "tiled"; }
  bool runs_on(BackendId backend) const override { return backend != BackendId::cpu; }
  std::optional<std::string> refusal(const Workload&, const Target&) const override {
    return std::nullopt;
  }

  std::unique_ptr<Multiplier> multiplier(const Matrices& matrices, const Workload& workload,
                                         const Target& target) const override {
    double products_per_cycle = is_float(workload.dtype.input) ? 128 : 64;
    if (workload.dtype == DataType::b1) products_per_cycle = 16;
    return std::make_unique<Blocking>(matrices, Holder::thread(products_per_cycle), target);
  }

 private:
  int64_t kn_multiple(const Config&, int64_t) const override { return 1; }
};

}  // namespace

const Family& tiled_family() {
  static const TiledFamily family;
  return family;
}

}  // namespace hone::gpu
