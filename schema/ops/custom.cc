// A user's own kernel as an operator. Its T1 definition says the rest; see docs/custom.md.
#include <algorithm>
#include <cmath>

#include "schema/custom/definition.h"
#include "schema/ops/fields.h"
#include "schema/ops/operator.h"
#include "schema/program.h"
#include "schema/workload_rules.h"
#include "schema/workload_text.h"

namespace hone {
namespace {

class CustomOperator final : public Operator {
 public:
  std::vector<std::string_view> words() const override { return {"kernel"}; }
  std::vector<std::string_view> keys() const override {
    return {"name", "language", "source", "size", "reference"};
  }

  Workload parse(const Fields& fields) const override {
    const std::string language = fields.text("language");
    const auto* known = std::ranges::find(kLanguages, language);
    if (known == kLanguages.end())
      reject("language={} is not one of {}", printable(language),
             join({kLanguages.begin(), kLanguages.end()}, ", "));
    if (fields.text("reference", "none") != "none") reject("reference can only be none");
    Custom kernel{.name = fields.text("name"),
                  .backend = static_cast<BackendId>(known - kLanguages.begin()),
                  .source = fields.text("source"),
                  .has_reference = !fields.has("reference")};
    if (fields.has("size")) {
      for (const std::string& piece : split(fields.text("size"), 'x'))
        kernel.size.push_back(fields.number_in("size", piece));
    }
    return {kernel};
  }

  std::string text(const Workload& workload) const override {
    const auto& kernel = workload.get<Custom>();
    std::string text = "kernel";
    add_field(text, "name", kernel.name);
    add_field(text, "language", std::string(kLanguages.at(static_cast<size_t>(kernel.backend))));
    add_field(text, "source", kernel.source);
    add_field(text, "size", kernel.size.empty() ? "" : shape_text(kernel.size));
    add_field(text, "reference", kernel.has_reference ? "" : "none");
    return text;
  }

  void validate(const Workload& workload) const override {
    const auto& kernel = workload.get<Custom>();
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

  // Its arrays count as bytes, whatever they hold.
  std::vector<Tensor> operands(const Workload& workload) const override {
    std::vector<Tensor> tensors;
    for (const custom::Argument& argument : custom::definition_of(workload).arguments) {
      if (!argument.is_array()) continue;
      tensors.push_back({argument.role,
                         Element::u8,
                         {argument.bytes()},
                         argument.access == custom::Access::read ? Use::input : Use::output});
    }
    return tensors;
  }

  int64_t steps(const Workload&) const override { return 0; }

  // After an edit, a kernel's knobs mostly mean what they did.
  double distance(const Workload& first, const Workload& second) const override {
    const auto& a = first.get<Custom>();
    const auto& b = second.get<Custom>();
    if (a.name != b.name || a.backend != b.backend || a.size.size() != b.size.size() ||
        a.has_reference != b.has_reference)
      return HUGE_VAL;
    double sum = unless(a.source == b.source, kDeepDifference);
    for (size_t i = 0; i < a.size.size(); ++i) sum += doublings(a.size[i], b.size[i]);
    return sum;
  }

  void evaluate(const Workload&, const TensorViews&, const TakeOutputs&) const override {
    refuse();
  }
  double allowed_roundings(const Workload&) const override { refuse(); }
  TensorValues test_values(const Workload&, int, uint64_t) const override { refuse(); }

 private:
  [[noreturn]] static void refuse() { fail("a custom kernel brings its own inputs and reference"); }
};

}  // namespace

const Operator& Custom::op() {
  static const CustomOperator custom;
  return custom;
}

}  // namespace hone
