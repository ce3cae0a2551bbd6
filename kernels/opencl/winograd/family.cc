#include "kernels/opencl/winograd/family.h"

#include "kernels/gpu/winograd/family.h"
#include "kernels/opencl/vector_tiles.h"

namespace hone::opencl {
namespace {

class WinogradFamily : public gpu::Winograd {
 public:
  WinogradFamily() : Winograd("kernels/opencl/winograd/device.cc", 36) {}

  bool runs_on(BackendId backend) const override { return backend == BackendId::opencl; }

  std::unique_ptr<gpu::Multiplier> multiplier(const gpu::Matrices& matrices, const Workload&,
                                              const Target& target) const override {
    return std::make_unique<VectorTiles>(matrices, target);
  }
};

}  // namespace

const Family& winograd_family() {
  static const WinogradFamily family;
  return family;
}

}  // namespace hone::opencl
