#include "kernels/gpu/backend.h"

#include "kernels/gpu/traits.h"
#include "kernels/runtime/discovery.h"

namespace hone::gpu {

std::optional<Device> GpuBackend::device_for(const Code& code, const Target& preferred) const {
  std::optional<Device> device;
  for (const FoundDevice& found : devices_if_any(id_)) {
    if (code.features.size() != 1 || !is_for(code.features[0], found.targets[0].isa)) continue;
    if (found.targets[0].name() == preferred.name()) return found.device;
    if (!device) device = found.device;
  }
  return device;
}

double GpuBackend::slowest_rate(const Target& target) const {
  return std::max(kSlowestHostRate,
                  target.emulated ? 0 : traits_of(target).slowest_rate * target.units);
}

void GpuBackend::require_isa(const std::string& isa) const {
  traits_of({.backend = id_, .isa = isa});
}

}  // namespace hone::gpu
