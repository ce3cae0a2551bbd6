#include "schema/ops/gather.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "base/parallel.h"
#include "base/random.h"
#include "schema/ops/fields.h"
#include "schema/workload_rules.h"

namespace hone {
namespace {

constexpr std::array<std::pair<const char*, int64_t Gather::*>, 4> kGatherSizes = {
    {{"outer", &Gather::outer},
     {"size", &Gather::size},
     {"picks", &Gather::picks},
     {"inner", &Gather::inner}}};

class GatherOperator final : public Operator {
 public:
  std::vector<std::string_view> words() const override { return {"gather"}; }
  std::vector<std::string_view> keys() const override {
    return {"outer", "size", "picks", "inner", "taps", "index", "dtype"};
  }

  std::vector<std::string_view> ranged_keys() const override {
    return {"outer", "size", "picks", "inner"};
  }
  std::vector<Adjustable> adjustables(Attributes& attributes) const override {
    std::vector<Adjustable> all;
    all.reserve(kGatherSizes.size());
    for (const auto& [key, member] : kGatherSizes) {
      all.push_back({key, &(attributes.as<Gather>()->*member),
                     member == &Gather::inner ? kPeriodOfTiles : kPeriodOfSamples});
    }
    return all;
  }

  Workload parse(const Fields& fields) const override {
    const Gather gather{fields.number("outer", "1"), fields.number("size"),
                        fields.number("picks"),      fields.number("inner", "1"),
                        fields.number("taps", "0"),  fields.word("index", Element::s32)};
    return {.attributes = gather, .out = fields.word<Element>("dtype")};
  }

  std::string text(const Workload& workload) const override {
    const auto& gather = workload.get<Gather>();
    std::string text = "gather";
    add_field(text, "outer", gather.outer, "1");
    add_field(text, "size", gather.size);
    add_field(text, "picks", gather.picks);
    add_field(text, "inner", gather.inner, "1");
    add_field(text, "taps", gather.taps, "0");
    add_field(text, "index", gather.index, Element::s32);
    add_field(text, "dtype", workload.out);
    return text;
  }

  void validate(const Workload& workload) const override {
    const auto& gather = workload.get<Gather>();
    for (const auto& [key, member] : kGatherSizes) check_range(key, gather.*member, 1, kMaxSize);
    check_range("taps", gather.taps, 0, kMaxStep);
    if (gather.index != Element::s32 && gather.index != Element::s64)
      reject("index={} is not s32 or s64", name(gather.index));
    if (workload.out == Element::b1) reject("gather takes any dtype but b1");
    if (gather.taps > 0 && workload.out != Element::f32) reject("taps are for dtype=f32");
    check_memory_and_work(workload, [&] { return static_cast<double>(steps(workload)); });
  }

  std::vector<Tensor> operands(const Workload& workload) const override {
    const auto& [outer, size, picks, inner, taps, index] = workload.get<Gather>();
    std::vector<Tensor> tensors = {
        {Role::input, workload.out, {outer, size, inner}},
        {Role::indices, index, taps > 0 ? Shape{picks, taps} : Shape{picks}}};
    if (taps > 0) tensors.push_back({Role::weights, Element::f32, {picks, taps}});
    tensors.push_back({Role::output, workload.out, {outer, picks, inner}, Use::output});
    return tensors;
  }

  int64_t steps(const Workload& workload) const override {
    const auto& gather = workload.get<Gather>();
    return gather.outer * gather.picks * gather.inner * std::max<int64_t>(gather.taps, 1);
  }

  double distance(const Workload& first, const Workload& second) const override {
    const auto& a = first.get<Gather>();
    const auto& b = second.get<Gather>();
    return doublings(a.outer * a.picks, b.outer * b.picks) + doublings(a.inner, b.inner) +
           doublings(a.taps, b.taps);
  }

  void evaluate(const Workload& workload, const TensorViews& inputs,
                const TakeOutputs& take) const override {
    const auto& gather = workload.get<Gather>();
    const Values indices = decode(tensor_of(workload, Role::indices), inputs.at(Role::indices));
    const Values weights =
        gather.taps > 0 ? decode(tensor_of(workload, Role::weights), inputs.at(Role::weights))
                        : Values(gather.picks, 1);
    const int64_t taps = std::max<int64_t>(gather.taps, 1);
    const double roundings = gather.taps > 0 ? static_cast<double>(taps + 1) * 0x1p-24 : 0;
    with_loader(workload.out, inputs.at(Role::input), [&](auto load) {
      parallel_for(gather.outer, steps(workload), [&](int64_t block) {
        Values sums(gather.picks * gather.inner, -0.0);
        Values slack(sums.size());
        for (int64_t tap = 0; tap < gather.picks * taps; ++tap) {
          const int64_t given = to_integer(indices[tap]);
          const int64_t slice =
              std::clamp<int64_t>(given < 0 ? given + gather.size : given, 0, gather.size - 1);
          for (int64_t i = 0; weights[tap] != 0 && i < gather.inner; ++i) {
            const double term =
                weights[tap] * load((block * gather.size + slice) * gather.inner + i);
            sums[tap / taps * gather.inner + i] += term;
            if (std::isfinite(term))
              slack[tap / taps * gather.inner + i] += roundings * std::abs(term);
          }
        }
        take({block * std::ssize(sums), 1, sums, slack});
      });
    });
  }

  double allowed_roundings(const Workload&) const override { return 0; }
  bool bounds_each_output() const override { return true; }

  // The first set walks through the input in order. The second has any indices, and infinities.
  int test_sets(const Workload&) const override { return 2; }

  TensorValues test_values(const Workload& workload, int set, uint64_t seed) const override {
    const auto& gather = workload.get<Gather>();
    const auto size = static_cast<double>(gather.size);
    std::mt19937_64 random(seed);
    TensorValues all;
    for (const Tensor& tensor : operands(workload)) {
      if (tensor.use == Use::output) continue;
      Values& values = all[tensor.role] = Values(std::min(tensor.elements(), kPoolElements));
      const double most =
          is_float(tensor.element) ? kTypicalSum : std::min(limits_of(tensor.element).most, 0x1p40);
      const double least = std::max(limits_of(tensor.element).least, -most);
      for (size_t i = 0; i < values.size(); ++i) {
        const double fraction = draw_fraction(random);
        double value = least + fraction * (most - least);
        if (tensor.role == Role::indices) {
          value =
              set == 0
                  ? std::floor(static_cast<double>(i) * size / static_cast<double>(values.size()))
                  : (2 * fraction - 1) * (size + 2);
        } else if (set > 0 && is_float(tensor.element) && random() % 16 == 0) {
          value = tensor.role == Role::weights ? 0 : HUGE_VAL;
        }
        values[i] = nearest_in(tensor.element, value);
      }
    }
    return all;
  }
};

}  // namespace

const Operator& Gather::op() {
  static const GatherOperator gather;
  return gather;
}

}  // namespace hone
