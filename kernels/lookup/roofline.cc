#include "kernels/lookup/roofline.h"

#include <algorithm>

#include "kernels/space/catalog.h"
#include "schema/ops/gemm.h"
#include "schema/ranges.h"

namespace hone {
namespace {

constexpr double kUsualMacsPerUs = 4e4;
constexpr double kUsualBytesPerUs = 2e4;

}  // namespace

Demand Demand::of(const Workload& workload, const Target& target, const Families& families) {
  double saving = 1;
  for (const Family* family : Catalog::require_served(workload, target, "", families))
    saving = std::max(saving, family->saving());
  return {static_cast<double>(workload.macs()) / saving,
          static_cast<double>(timed_mean(workload, tensor_bytes))};
}

// Larger ones would come closer, but their reference results take seconds.
std::array<Workload, 2> Roofline::probes(const Target& target, DataType dtype) {
  const int64_t side = is_host(target.backend) ? 384 : target.emulated ? 64 : 1024;
  const auto gemm = [&](const Gemm& shape) {
    return Workload{.attributes = shape, .dtype = dtype, .out = default_output(dtype)};
  };
  return {gemm({.m = side, .n = side, .k = 512}), gemm({.m = 1, .n = 2 * side, .k = 2048})};
}

void Roofline::note(const Demand& demand, double time_us) {
  macs_per_us_ = std::max(macs_per_us_, demand.macs / time_us);
  bytes_per_us_ = std::max(bytes_per_us_, demand.bytes / time_us);
}

double Roofline::least_us(const Demand& demand) const {
  if (macs_per_us_ == 0)
    return std::max(demand.macs / kUsualMacsPerUs, demand.bytes / kUsualBytesPerUs);
  return std::max(demand.macs / macs_per_us_, demand.bytes / bytes_per_us_);
}

std::optional<std::string> share_of_roof(double least_us, double time_us) {
  constexpr double kRounding = 1e-9;
  if (least_us >= (1 - kRounding) * time_us) return std::nullopt;
  return fmt::format("{:.0f}%", std::min(99.0, 100 * least_us / time_us));
}

}  // namespace hone
