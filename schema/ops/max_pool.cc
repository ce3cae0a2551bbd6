#include "schema/ops/max_pool.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "base/numbers.h"
#include "base/parallel.h"
#include "base/random.h"
#include "schema/ops/product/windows.h"
#include "schema/workload_rules.h"

namespace hone {
namespace {

constexpr std::array kPoolTypes = {Element::f32, Element::f16, Element::bf16, Element::s8,
                                   Element::u8};
constexpr int64_t kPixelsInATask = 64;

Element parse_pool_type(const std::string& word) {
  for (const Element element : kPoolTypes) {
    if (name(element) == word) return element;
  }
  reject("dtype={} is not one of f32, f16, bf16, s8, u8, which maxpool takes", printable(word));
}

// A window of nothing but padding would have no largest value.
void check_windows_meet_input(const Axis& axis) {
  bool all_meet = (axis.windows() - 1) * axis.stride - axis.pad_before < axis.in;
  for (int64_t window = 0;
       all_meet && window < axis.windows() && window * axis.stride < axis.pad_before; ++window) {
    const int64_t start = window * axis.stride - axis.pad_before;
    const int64_t tap = ceil_div(-start, axis.dilation);
    all_meet = tap < axis.filter && start + tap * axis.dilation < axis.in;
  }
  if (all_meet) return;
  reject("pad={}:{} leaves a window of filter={} with dilation={} without any of in={}",
         axis.pad_before, axis.pad_after, axis.filter, axis.dilation, axis.in);
}

class MaxPoolOperator final : public Operator {
 public:
  std::vector<std::string_view> words() const override { return {"maxpool"}; }
  std::vector<std::string_view> keys() const override {
    return {"n", "c", "in", "filter", "stride", "dilation", "pad", "layout", "dtype"};
  }

  std::vector<std::string_view> ranged_keys() const override { return {"n"}; }
  std::vector<Adjustable> adjustables(Attributes& attributes) const override {
    return {{"n", &attributes.as<MaxPool>()->n, kPeriodOfSamples}};
  }
  std::string_view sample_count() const override { return "n"; }

  Workload parse(const Fields& fields) const override {
    MaxPool pool{fields.number("n", "1"), fields.number("c"), parse_axes(fields),
                 parse_layout(fields, "layout", Layout::nhwc)};
    if (fields.text("pad", "") == "same") {
      for (Axis& axis : pool.axes) pad_to_same(axis);
    }
    const Element element = parse_pool_type(fields.text("dtype", "f32"));
    return {.attributes = pool, .dtype = {element, element}, .out = element};
  }

  std::string text(const Workload& workload) const override {
    const auto& pool = workload.get<MaxPool>();
    std::string text = "maxpool";
    add_field(text, "n", pool.n, "1");
    add_field(text, "c", pool.c);
    add_axes(text, pool.axes);
    add_field(text, "layout", pool.layout);
    add_field(text, "dtype", workload.out);
    return text;
  }

  void validate(const Workload& workload) const override {
    const auto& pool = workload.get<MaxPool>();
    check_range("n", pool.n, 1, kMaxSize);
    check_range("c", pool.c, 1, kMaxSize);
    double taps = 1;
    for (const Axis& axis : pool.axes) {
      check_ranges(axis);
      check_windows(axis);
      check_windows_meet_input(axis);
      taps *= static_cast<double>(axis.filter);
    }
    // No weights bound the size of a window, as they do a convolution's.
    if (taps > kMaxSize) reject("filter has {:.3g} taps, and the limit is {}", taps, kMaxSize);
    check_memory_and_work(workload, [&] {
      return taps * static_cast<double>(tensor_of(workload, Role::output).elements());
    });
  }

  std::vector<Tensor> operands(const Workload& workload) const override {
    const auto& pool = workload.get<MaxPool>();
    Shape in;
    Shape out;
    for (const Axis& axis : pool.axes) {
      in.push_back(axis.in);
      out.push_back(axis.windows());
    }
    return {images(Role::input, workload.dtype.input, pool.layout, pool.n, pool.c, in),
            images(Role::output, workload.out, pool.layout, pool.n, pool.c, out)};
  }

  int64_t steps(const Workload& workload) const override {
    const Conv windows = workload.get<MaxPool>().windows();
    return windows.n * windows.c * windows.out_pixels() * windows.taps();
  }

  double distance(const Workload& a, const Workload& b) const override {
    return Conv::op().distance({a.get<MaxPool>().windows()}, {b.get<MaxPool>().windows()});
  }

  // Padding takes no part, and a NaN in a window is its result.
  void evaluate(const Workload& workload, const TensorViews& inputs,
                const TakeOutputs& take) const override {
    const Windows windows(Workload{workload.get<MaxPool>().windows()});
    with_loader(workload.dtype.input, inputs.at(Role::input), [&](auto load) {
      parallel_for(ceil_div(windows.rows(), kPixelsInATask), steps(workload), [&](int64_t task) {
        std::vector<int64_t> sources(windows.taps);
        Values largest(windows.out_channels());
        for (int64_t row = task * kPixelsInATask;
             row < std::min(windows.rows(), (task + 1) * kPixelsInATask); ++row) {
          windows.sources_of(row, sources);
          std::ranges::fill(largest, -HUGE_VAL);
          for (const int64_t source : sources) {
            for (int64_t c = 0; source >= 0 && c < windows.out_channels(); ++c) {
              const double value = load(source + c * windows.input_step());
              if (value > largest[c] || std::isnan(value)) largest[c] = value;
            }
          }
          take({windows.output_at(row), windows.output_step(), largest});
        }
      });
    });
  }

  double allowed_roundings(const Workload&) const override { return 0; }

  // The second set for floats has NaN and infinities.
  int test_sets(const Workload& workload) const override { return is_float(workload.out) ? 2 : 1; }

  // High values are so rare that the windows' largest are spread evenly, and many are negative.
  TensorValues test_values(const Workload& workload, int set, uint64_t seed) const override {
    const Tensor input = tensor_of(workload, Role::input);
    const auto taps = static_cast<double>(workload.get<MaxPool>().windows().taps());
    const auto [least, most] =
        is_float(input.element) ? Limits{-kTypicalSum, kTypicalSum} : limits_of(input.element);
    constexpr std::array<double, 3> kRare = {NAN, -NAN, INFINITY};
    std::mt19937_64 random(seed);
    Values values(std::min(input.elements(), kPoolElements));
    for (double& value : values) {
      const double height = std::pow(draw_fraction(random), taps);
      value = nearest_in(input.element, least + height * (most - least));
      if (set > 0 && height < 0.2) value = -HUGE_VAL;
      if (set > 0 && height > 0.7) value = kRare[random() % kRare.size()];
    }
    return {{Role::input, values}};
  }
};

}  // namespace

const Operator& MaxPool::op() {
  static const MaxPoolOperator max_pool;
  return max_pool;
}

}  // namespace hone
