#include "kernels/gpu/traits.h"

#include <map>

#include "kernels/cuda/architecture.h"

namespace hone::gpu {

Traits traits_of(const Target& target) {
  if (target.backend == BackendId::cuda)
    return {cuda::shared_bytes_of(cuda::capability_of(target.isa)), 128, 1, 0, 2e8, 4};
  constexpr int64_t kLocal = 32 << 10;  // The least that OpenCL 1.2 allows.
  // Midgard has 16 registers of four words, and its successors 64 of one.
  static const std::map<std::string, Traits> kinds = {
      {"midgard", {kLocal, 32, 4, 16 << 20, 5e7, 4, 16, 48, 128, 1}},
      {"bifrost", {kLocal, 64, 4, 32 << 20, 1e8, 4, 24, 64, 256, 1}},
      {"valhall", {kLocal, 64, 4, 64 << 20, 2e8, 4, 32, 64, 512, 1}},
      {"gpu", {kLocal, 128, 1, 1 << 30, 2e8, 4, 32, 64, 512, 4}},
      {"cpu", {kLocal, 16, 16, 0, 0, 16, 96, 384, 1, 0.5}}};
  const auto found = kinds.find(target.isa);
  if (found == kinds.end())
    reject("isa={} is not one of midgard, bifrost, valhall, gpu, cpu", printable(target.isa));
  return found->second;
}

}  // namespace hone::gpu
