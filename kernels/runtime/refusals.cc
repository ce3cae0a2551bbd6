#include "kernels/runtime/refusals.h"

#include <cmath>

#include "schema/ops/product/windows.h"

namespace hone {
namespace {

int values_of(Element element) {
  if (element == Element::b1) return hone_limits::kBits;
  return element == Element::s8 ? hone_limits::kSigned : hone_limits::kUnsigned;
}

}  // namespace

std::optional<hone_limits::Shape> limited_shape(const Workload& workload) {
  if (workload.op().product() == nullptr || is_float(workload.dtype.input) ||
      (workload.out == Element::s32 && workload.quant != Quant::minmax))
    return std::nullopt;
  const Windows windows(workload);
  const bool by_output = windows.weight_step() == windows.taps;
  return hone_limits::Shape{.blocks = windows.batches * windows.groups,
                            .rows = by_output ? 1 : windows.group_in,
                            .columns = windows.group_out,
                            .run = by_output ? windows.length() : windows.taps,
                            .channels = windows.out_channels(),
                            .input_values = values_of(workload.dtype.input),
                            .weight_values = values_of(workload.dtype.weights),
                            .per_channel = workload.quant == Quant::channel};
}

void require_exact_results(const Workload& workload, const Addresses& constants,
                           const Download& download) {
  const std::optional<hone_limits::Shape> shape = limited_shape(workload);
  if (!shape) return;
  const auto given = std::apply(
      [&](auto... roles) {
        return hone_limits::Constants{
            (is_constant(roles, workload) ? constants[roles] : nullptr)...};
      },
      kLimitedRoles);
  const int status =
      hone_limits::check(*shape, given, [&](const void* from, void* to, size_t bytes) {
        if (!download) return hone_limits::read_host(from, to, bytes);
        download(from, to, bytes);
        return 0;
      });
  if (status == hone_limits::kNoMemory) fail("{}", hone_limits::explain(status));
  if (status != 0) reject("{}", hone_limits::explain(status));
}

void require_accepted_run(const void* max_output) {
  float end = 0;
  std::memcpy(&end, max_output, sizeof end);
  if (std::isnan(end)) reject("{}", hone_limits::explain(hone_limits::kBiasOverflows));
}

}  // namespace hone
