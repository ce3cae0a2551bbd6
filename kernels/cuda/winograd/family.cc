#include "kernels/cuda/winograd/family.h"

#include "kernels/gpu/blocking.h"
#include "kernels/gpu/winograd/family.h"

namespace hone::cuda {
namespace {

class WinogradFamily : public gpu::Winograd {
 public:
  WinogradFamily() : Winograd("kernels/cuda/winograd/device.cc", 64) {}

  bool runs_on(BackendId backend) const override { return backend == BackendId::cuda; }

  std::unique_ptr<gpu::Multiplier> multiplier(const gpu::Matrices& matrices, const Workload&,
                                              const Target& target) const override {
    return std::make_unique<gpu::Blocking>(matrices, gpu::Holder::thread(128), target);
  }
};

}  // namespace

const Family& winograd_family() {
  static const WinogradFamily family;
  return family;
}

}  // namespace hone::cuda
