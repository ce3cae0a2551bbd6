#include "schema/ops/conv.h"

#include <algorithm>
#include <cmath>

#include "schema/ops/product/windows.h"
#include "schema/strides.h"
#include "schema/workload_rules.h"

namespace hone {
namespace {

enum class Scaled { none, input };
constexpr auto names_of(Scaled) { return words("none", "input"); }

void check_axis(const Conv& conv, const Axis& axis) {
  check_ranges(axis);
  if (!conv.transposed && axis.output_pad != 0) reject("output_pad is only for deconv");
  if (axis.output_pad >= std::max(axis.stride, axis.dilation)) {
    reject("output_pad={} must be less than stride={} or dilation={}", axis.output_pad, axis.stride,
           axis.dilation);
  }
  if (!conv.transposed) return check_windows(axis);
  if (conv.out(axis) < 1) {
    reject("the output is empty: pad={}:{} crops all that in={} and filter={} give",
           axis.pad_before, axis.pad_after, axis.in, axis.filter);
  }
}

void check_pitch(const char* key, int64_t pitch, int64_t channels, Layout layout,
                 const Workload& workload) {
  if (pitch == 0) return;
  check_range(key, pitch, channels + 1, kMaxSize);
  if (layout != Layout::nhwc || workload.dtype == DataType::b1)
    reject("{} is for channels last, and for another dtype than b1", key);
}

Tensor with_pitch(Tensor tensor, int64_t pitch) {
  if (pitch == 0) return tensor;
  Shape wide = tensor.shape;
  wide.back() = pitch;
  tensor.strides = dense_strides(wide);
  return tensor;
}

class ConvOperator final : public ProductOperator {
 public:
  std::vector<std::string_view> words() const override { return {"conv", "deconv"}; }

  std::vector<std::string_view> ranged_keys() const override { return {"n", "in"}; }
  std::vector<Adjustable> adjustables(Attributes& attributes) const override {
    Conv& conv = *attributes.as<Conv>();
    std::vector<Adjustable> all = {{"n", &conv.n, kPeriodOfSamples}};
    if (conv.axes.size() == 1) {
      const int64_t step = conv.transposed ? 1 : std::clamp<int64_t>(conv.axes[0].stride, 1, 8);
      all.push_back({"in", &conv.axes[0].in, kPeriodOfTiles * step});
    }
    return all;
  }
  std::string_view sample_count() const override { return "n"; }

  int64_t steps(const Workload& workload) const override {
    const auto& conv = workload.get<Conv>();
    return conv.n * (conv.transposed ? conv.in_pixels() : conv.out_pixels()) * conv.k *
           reduction_length(workload);
  }

  int64_t reduction_length(const Workload& workload) const override {
    const auto& conv = workload.get<Conv>();
    return conv.c / conv.groups * conv.taps();
  }

  int64_t out_channels(const Workload& workload) const override { return workload.get<Conv>().k; }

  Windows windows(const Workload& workload) const override {
    const auto& conv = workload.get<Conv>();
    return {conv, 1, !conv.transposed, conv.layout == Layout::nchw ? conv.in_pixels() : 1};
  }

 private:
  std::vector<std::string_view> own_keys() const override {
    return {"n",      "k",          "c",        "groups",    "in",
            "filter", "stride",     "dilation", "pad",       "output_pad",
            "layout", "out_layout", "in_pitch", "out_pitch", "scale"};
  }

  Attributes parse_attributes(const Fields& fields) const override {
    Conv conv{.transposed = fields.first_word() == "deconv",
              .n = fields.number("n", "1"),
              .c = fields.number("c"),
              .k = fields.number("k"),
              .groups = fields.number("groups", "1"),
              .axes = parse_axes(fields),
              .layout = parse_layout(fields, "layout", Layout::nhwc)};
    conv.changes_layout = parse_layout(fields, "out_layout", conv.layout) != conv.layout;
    if (fields.text("pad", "") == "same") pad_to_same(conv);
    if (fields.text("pad", "") == "same" && fields.least().contains("in") && !conv.transposed &&
        conv.axes[0].stride > 1)
      reject("with a stride, pad=same depends on in, which is a range; give the pad in numbers");
    const auto pitch = [&](const char* key, int64_t channels) -> int64_t {
      if (!fields.has(key) || fields.number(key) == channels) return 0;
      check_range(key, fields.number(key), channels, kMaxSize);
      return fields.number(key);
    };
    conv.in_pitch = pitch("in_pitch", conv.c);
    conv.out_pitch = pitch("out_pitch", conv.k);
    conv.scales_input = fields.word<Scaled>("scale") == Scaled::input;
    return conv;
  }

  std::string attributes_text(const Workload& workload) const override {
    const auto& conv = workload.get<Conv>();
    std::string text = conv.transposed ? "deconv" : "conv";
    add_field(text, "n", conv.n, "1");
    add_field(text, "c", conv.c);
    add_field(text, "k", conv.k);
    add_axes(text, conv.axes);
    add_field(text, "groups", conv.groups, "1");
    add_field(text, "layout", conv.layout);
    add_field(text, "out_layout", conv.out_layout(), conv.layout);
    add_field(text, "in_pitch", conv.in_pitch, "0");
    add_field(text, "out_pitch", conv.out_pitch, "0");
    add_field(text, "scale", conv.scales_input ? Scaled::input : Scaled::none);
    return text;
  }

  void validate_attributes(const Workload& workload) const override {
    const auto& conv = workload.get<Conv>();
    check_range("n", conv.n, 1, kMaxSize);
    check_range("c", conv.c, 1, kMaxSize);
    check_range("k", conv.k, 1, kMaxSize);
    check_range("groups", conv.groups, 1, kMaxSize);
    if (conv.c % conv.groups != 0)
      reject("c={} is not a multiple of groups={}", conv.c, conv.groups);
    if (conv.k % conv.groups != 0)
      reject("k={} is not a multiple of groups={}", conv.k, conv.groups);
    if (conv.axes.empty() || conv.axes.size() > 3) {
      reject("in has {} sizes, but takes one to three", conv.axes.size());
    }
    for (const Axis& axis : conv.axes) check_axis(conv, axis);
    check_pitch("in_pitch", conv.in_pitch, conv.c, conv.layout, workload);
    check_pitch("out_pitch", conv.out_pitch, conv.k, conv.out_layout(), workload);
    if (conv.scales_input && (!conv.is_pointwise() || workload.dtype != DataType::f32))
      reject("scale=input is for a conv of f32 with filter=1, stride=1, pad=0 and groups=1");
  }

  // Register tiles are cut to fit the output's last axes, so those count double.
  double attributes_distance(const Workload& first, const Workload& second) const override {
    const auto& a = first.get<Conv>();
    const auto& b = second.get<Conv>();
    if (a.transposed != b.transposed || a.axes.size() != b.axes.size() || a.layout != b.layout ||
        a.changes_layout != b.changes_layout || (a.groups == 1) != (b.groups == 1) ||
        (a.taps() == 1) != (b.taps() == 1) || a.scales_input != b.scales_input) {
      return HUGE_VAL;
    }
    double sum = doublings(a.n, b.n) + doublings(a.groups, b.groups) +
                 doublings(a.c / a.groups, b.c / b.groups) +
                 doublings(a.k / a.groups, b.k / b.groups) +
                 unless(a.in_pitch == b.in_pitch && a.out_pitch == b.out_pitch, kSlightDifference);
    for (size_t i = 0; i < a.axes.size(); ++i) {
      const Axis& x = a.axes[i];
      const Axis& y = b.axes[i];
      sum += doublings(a.out(x), b.out(y)) * (i + 1 == a.axes.size() ? 2 : 1) +
             unless(x.filter == y.filter, kDeepDifference) +
             unless(x.stride == y.stride && x.dilation == y.dilation, kDeepDifference) +
             unless(x.pad_before == y.pad_before && x.pad_after == y.pad_after, kSlightDifference);
    }
    return sum;
  }

  std::array<Tensor, 3> factors_and_output(const Workload& workload) const override {
    const auto& conv = workload.get<Conv>();
    Tensor weights{Role::weights, workload.dtype.weights,
                   conv.transposed ? Shape{conv.c, conv.k / conv.groups}
                                   : Shape{conv.k, conv.c / conv.groups}};
    weights.bit_axis = conv.transposed ? 0 : 1;
    Shape in;
    Shape out;
    for (const Axis& axis : conv.axes) {
      in.push_back(axis.in);
      weights.shape.push_back(axis.filter);
      out.push_back(conv.out(axis));
    }
    return {with_pitch(images(Role::input, workload.dtype.input, conv.layout, conv.n, conv.c, in),
                       conv.in_pitch),
            weights,
            with_pitch(images(Role::output, workload.out, conv.out_layout(), conv.n, conv.k, out),
                       conv.out_pitch)};
  }

  bool scales_input(const Workload& workload) const override {
    return workload.get<Conv>().scales_input;
  }

  double rough_steps(const Workload& workload) const override {
    const auto& conv = workload.get<Conv>();
    return static_cast<double>(conv.n * std::max(conv.in_pixels(), conv.out_pixels())) *
           static_cast<double>(conv.k) * static_cast<double>(reduction_length(workload));
  }
};

}  // namespace

const Operator& Conv::op() {
  static const ConvOperator conv;
  return conv;
}

int64_t Conv::out(const Axis& axis) const {
  if (!transposed) return axis.windows();
  return (axis.in - 1) * axis.stride + axis.reach() + axis.output_pad - axis.pad_before -
         axis.pad_after;
}

int64_t Conv::out_pixels() const {
  int64_t product = 1;
  for (const Axis& axis : axes) product *= out(axis);
  return product;
}

bool Conv::is_pointwise() const {
  return !transposed && groups == 1 && std::ranges::all_of(axes, [](const Axis& axis) {
    return axis.filter == 1 && axis.stride == 1 && axis.pad_before + axis.pad_after == 0;
  });
}

Conv Conv::in_three_dimensions() const {
  Conv wide = *this;
  wide.axes = hone::in_three_dimensions(axes);
  return wide;
}

void pad_to_same(Conv& conv) {
  for (Axis& axis : conv.axes) {
    pad_to_same(axis);
    if (!conv.transposed) continue;
    // A filter narrower than the stride leaves the output short even with nothing cropped.
    axis.output_pad = std::max(axis.output_pad, axis.stride - axis.reach());
    const int64_t total = axis.reach() + axis.output_pad - axis.stride;
    axis.pad_before = total / 2;
    axis.pad_after = total - axis.pad_before;
  }
}

}  // namespace hone
