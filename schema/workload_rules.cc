#include "schema/workload_rules.h"

#include <map>

#include "schema/ops/operator.h"
#include "schema/ranges.h"
#include "schema/strides.h"
#include "schema/workload_text.h"

namespace hone {
namespace {

double checked_span_bytes(const Tensor& tensor) {
  double span = 1;
  for (size_t axis = 0; axis < tensor.shape.size(); ++axis)
    span += static_cast<double>(tensor.shape[axis] - 1) * static_cast<double>(tensor.strides[axis]);
  if (span <= kMaxTensorBytes && overlaps_itself(tensor.shape, tensor.strides)) {
    reject("with the strides {}, elements of {} would overlap", shape_text(tensor.strides),
           name(tensor.role));
  }
  return span * static_cast<double>(element_bytes(tensor.element));
}

}  // namespace

void check_range(std::string_view key, int64_t value, int64_t least, int64_t most) {
  if (value < least) reject("{}={} must be at least {}", key, value, least);
  if (value > most) reject("{}={} is over the limit of {}", key, value, most);
}

// This counts in floating point, since the exact product may be what overflows. A bit counts as the
// byte that it takes in a .npy file.
void check_memory_and_work(const Workload& workload, const std::function<double()>& steps) {
  constexpr double kGiB = 1 << 30;
  double total = 0;
  double most = 0;
  std::string largest;
  for (const Tensor& tensor : tensors_of(workload)) {
    auto bytes = static_cast<double>(element_bytes(tensor.element));
    for (const int64_t size : tensor.shape) bytes *= static_cast<double>(size);
    if (!tensor.strides.empty()) bytes = checked_span_bytes(tensor);
    total += bytes;
    if (bytes > most) {
      most = bytes;
      largest = fmt::format("{}, {}", name(tensor.role), shape_text(tensor.shape));
    }
  }
  if (total > static_cast<double>(kMaxTensorBytes)) {
    reject("the sizes {}: the tensors take {:.4g} GiB, and the limit is {} GiB (largest: {})",
           total > 0x1p63 ? "overflow" : "pass the memory limit", total / kGiB,
           kMaxTensorBytes >> 30, largest);
  }
  if (steps() > 0x1p62) reject("the sizes overflow: in and filter give {:.3g} products", steps());
}

void validate(const Workload& workload) {
  workload.op().validate(workload);
  if (!workload.has_ranges()) return;
  const SizeRanges ranges = ranges_of(workload);
  for (const auto& [name, least] : workload.least) {
    if (std::ranges::count(ranges, name, &SizeRange::name) == 0)
      reject("{} cannot have a range in this workload", split(name, '.')[0]);
  }
  validate(at_sizes(workload, smallest_sizes(ranges)));
}

void validate_count(int64_t count) { check_range("count", count, 1, kMaxCount); }

std::vector<CountedWorkload> merged(const std::vector<CountedWorkload>& workloads) {
  std::vector<CountedWorkload> distinct;
  std::map<std::string, size_t> places;
  for (const auto& [workload, count] : workloads) {
    validate_count(count);
    const auto [place, is_new] = places.emplace(to_text(workload), distinct.size());
    if (is_new) distinct.push_back({workload, 0});
    validate_count(distinct[place->second].count += count);
  }
  return distinct;
}

}  // namespace hone
