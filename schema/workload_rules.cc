#include "schema/workload_rules.h"

#include <algorithm>
#include <map>

#include "base/numbers.h"
#include "schema/program.h"
#include "schema/workload_text.h"

namespace hone {
namespace {

void check_range(std::string_view key, int64_t value, int64_t least, int64_t most) {
  if (value < least) reject("{}={} must be at least {}", key, value, least);
  if (value > most) reject("{}={} is over the limit of {}", key, value, most);
}

void check_ranges(const Axis& axis) {
  check_range("in", axis.in, 1, kMaxSize);
  check_range("filter", axis.filter, 1, kMaxSize);
  check_range("stride", axis.stride, 1, kMaxStep);
  check_range("dilation", axis.dilation, 1, kMaxStep);
  check_range("pad", axis.pad_before, 0, kMaxStep);
  check_range("pad", axis.pad_after, 0, kMaxStep);
  check_range("output_pad", axis.output_pad, 0, kMaxStep);
}

void check_axis(const Conv& conv, const Axis& axis) {
  check_ranges(axis);
  if (!conv.transposed && axis.output_pad != 0) reject("output_pad is only for deconv");
  if (axis.output_pad >= std::max(axis.stride, axis.dilation)) {
    reject("output_pad={} must be less than stride={} or dilation={}", axis.output_pad, axis.stride,
           axis.dilation);
  }
  if (conv.out(axis) >= 1) return;
  if (conv.transposed) {
    reject("the output is empty: pad={}:{} crops all that in={} and filter={} give",
           axis.pad_before, axis.pad_after, axis.in, axis.filter);
  }
  reject("the output is empty: filter={} with dilation={} spans {}, but in={} with its pad has {}",
         axis.filter, axis.dilation, axis.reach(), axis.in,
         axis.in + axis.pad_before + axis.pad_after);
}

void check_shape(const Conv& conv) {
  check_range("n", conv.n, 1, kMaxSize);
  check_range("c", conv.c, 1, kMaxSize);
  check_range("k", conv.k, 1, kMaxSize);
  check_range("groups", conv.groups, 1, kMaxSize);
  if (conv.c % conv.groups != 0) reject("c={} is not a multiple of groups={}", conv.c, conv.groups);
  if (conv.k % conv.groups != 0) reject("k={} is not a multiple of groups={}", conv.k, conv.groups);
  if (conv.axes.empty() || conv.axes.size() > 3) {
    reject("in has {} sizes, but takes one to three", conv.axes.size());
  }
  for (const Axis& axis : conv.axes) check_axis(conv, axis);
}

void check_shape(const Gemm& gemm) {
  check_range("m", gemm.m, 1, kMaxSize);
  check_range("n", gemm.n, 1, kMaxSize);
  check_range("k", gemm.k, 1, kMaxSize);
  check_range("batch", gemm.batch, 1, kMaxSize);
}

void check_types(const Workload& workload) {
  const bool eight_bit = is_eight_bit(input_element(workload.dtype));
  const std::string dtype = name(workload.dtype);
  if (workload.quant != Quant::none && !eight_bit) {
    reject("quant={} is for 8-bit types, not dtype={}", name(workload.quant), dtype);
  }
  if (workload.quant == Quant::minmax &&
      (workload.gemm() == nullptr || workload.dtype != DataType::s8s8 ||
       workload.out != Element::s32)) {
    reject("quant=minmax is for gemm with dtype=s8s8 and out=s32");
  }
  if (workload.bits != Bits::count_xor && workload.dtype != DataType::b1) {
    reject("bits={} is for dtype=b1, not dtype={}", name(workload.bits), dtype);
  }
  const Element out = workload.out;
  if (out != default_output(workload.dtype) && out != Element::f32 &&
      !(is_eight_bit(out) && eight_bit)) {
    reject("out={} does not go with dtype={}", name(out), dtype);
  }
  if (workload.quant == Quant::minmax && workload.epilogue.add)
    reject("quant=minmax has no range for the residual of epilogue=add");
  if (out == Element::s32 && workload.quant != Quant::none &&
      workload.epilogue.activation == Activation::relu6) {
    reject("epilogue=relu6 needs a scale to know where 6 is, and out=s32 has none");
  }
  if (out == Element::s32 && !workload.epilogue.keeps_integers()) {
    reject("epilogue={} gives fractions, which out=s32 cannot hold; use out=f32",
           name(workload.epilogue.activation));
  }
}

// In floating point, since the exact product may be what overflows. A bit counts as the byte that
// it takes in a .npy file.
void check_memory(const Workload& workload) {
  constexpr double kGiB = 1 << 30;
  double total = 0;
  double most = 0;
  std::string largest;
  for (const Tensor& tensor : tensors_of(workload)) {
    auto bytes = static_cast<double>(element_bytes(tensor.element));
    for (const int64_t size : tensor.shape) bytes *= static_cast<double>(size);
    total += bytes;
    if (bytes > most) {
      most = bytes;
      largest = fmt::format("{}, {}", name(tensor.role), shape_text(tensor.shape));
    }
  }
  if (total <= static_cast<double>(kMaxTensorBytes)) return;
  reject("the sizes {}: the tensors take {:.4g} GiB, and the limit is {} GiB (largest: {})",
         total > 0x1p63 ? "overflow" : "pass the memory limit", total / kGiB, kMaxTensorBytes >> 30,
         largest);
}

void check_shape(const Custom& kernel) {
  if (!is_identifier(kernel.name) || kernel.name.size() > 128)
    reject("name={} must have up to 128 letters, digits and _", printable(kernel.name));
  if (kernel.source.size() != kSourceDigits ||
      kernel.source.find_first_not_of("0123456789abcdef") != std::string::npos) {
    reject("source={} must be the {} hexadecimal digits that `hone workloads` shows",
           printable(kernel.source), kSourceDigits);
  }
  if (kernel.size.size() > kMostSizes) reject("size takes up to {} sizes", kMostSizes);
  for (const int64_t size : kernel.size) check_range("size", size, 1, kMaxSize);
}

void check_work(const Workload& workload) {
  const Conv* conv = workload.conv();
  if (conv == nullptr) return;  // The memory limit already bounds a GEMM's work.
  const int64_t values = conv->n * std::max(conv->in_pixels(), conv->out_pixels());
  const double macs = static_cast<double>(values) * static_cast<double>(conv->k) *
                      static_cast<double>(workload.reduction_length());
  if (macs > 0x1p62) reject("the sizes overflow: in and filter give {:.3g} products", macs);
}

}  // namespace

void validate(const Workload& workload) {
  std::visit([](const auto& shape) { check_shape(shape); }, workload.shape);
  if (workload.custom() != nullptr) return;
  check_types(workload);
  check_memory(workload);
  check_work(workload);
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

void pad_to_same(Conv& conv) {
  for (Axis& axis : conv.axes) {
    check_ranges(axis);
    int64_t total = (ceil_div(axis.in, axis.stride) - 1) * axis.stride + axis.reach() - axis.in;
    if (conv.transposed) {
      // A filter narrower than the stride leaves the output short even with nothing cropped.
      axis.output_pad = std::max(axis.output_pad, axis.stride - axis.reach());
      total = axis.reach() + axis.output_pad - axis.stride;
    }
    total = std::max<int64_t>(total, 0);
    axis.pad_before = total / 2;
    axis.pad_after = total - axis.pad_before;
  }
}

}  // namespace hone
