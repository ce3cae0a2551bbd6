// A user's own kernel as an operator. Its T1 definition says the rest; see docs/custom.md.
#include <algorithm>
#include <cmath>

#include "schema/custom/definition.h"
#include "schema/custom/named_kernel.h"
#include "schema/ops/fields.h"
#include "schema/ops/operator.h"
#include "schema/program.h"
#include "schema/workload_rules.h"
#include "schema/workload_text.h"

namespace hone {
namespace {

std::optional<BackendId> language_in(const Fields& fields) {
  if (!fields.has("language") && !fields.has("source")) return std::nullopt;
  const std::string language = fields.text("language");
  const auto* known = std::ranges::find(kLanguages, language);
  if (known == kLanguages.end())
    reject("language={} is not one of {}", printable(language),
           join({kLanguages.begin(), kLanguages.end()}, ", "));
  return static_cast<BackendId>(known - kLanguages.begin());
}

std::string kernel_text(const std::string& name, std::optional<BackendId> backend,
                        const std::string& source, const Shape& size) {
  std::string text = "kernel";
  add_field(text, "name", name);
  if (backend)
    add_field(text, "language", std::string(kLanguages.at(static_cast<size_t>(*backend))));
  add_field(text, "source", source);
  add_list(text, "size", size);
  return text;
}

void check_name_and_size(const std::string& name, const Shape& size) {
  if (!is_identifier(name) || name.size() > 128)
    reject("name={} must have up to 128 letters, digits and _", printable(name));
  if (size.size() > kMostSizes) reject("size takes up to {} sizes", kMostSizes);
  for (const int64_t each : size) check_range("size", each, 1, kMaxSize);
}

// A text with a source is a Custom, and one without is a NamedKernel.
class KernelOperator : public Operator {
 public:
  std::vector<std::string_view> words() const final { return {"kernel"}; }
  std::vector<std::string_view> keys() const final {
    return {"name", "language", "source", "size", "reference"};
  }

  Workload parse(const Fields& fields) const final {
    const std::optional<BackendId> backend = language_in(fields);
    if (fields.text("reference", "none") != "none") reject("reference can only be none");
    if (!backend || !fields.has("source")) {
      if (fields.has("reference")) reject("reference goes only with source");
      return {NamedKernel{fields.text("name"), backend, fields.numbers("size")}};
    }
    return {Custom{.name = fields.text("name"),
                   .backend = *backend,
                   .source = fields.text("source"),
                   .size = fields.numbers("size"),
                   .has_reference = !fields.has("reference")}};
  }

  int64_t steps(const Workload&) const final { return 0; }
  void evaluate(const Workload&, const TensorViews&, const TakeOutputs&) const final { refuse(); }
  double allowed_roundings(const Workload&) const final { refuse(); }
  TensorValues test_values(const Workload&, int, uint64_t) const final { refuse(); }

 private:
  [[noreturn]] static void refuse() { fail("a custom kernel brings its own inputs and reference"); }
};

class NamedKernelOperator final : public KernelOperator {
 public:
  std::string text(const Workload& workload) const override {
    const auto& kernel = workload.get<NamedKernel>();
    return kernel_text(kernel.name, kernel.backend, "", kernel.size);
  }
  void validate(const Workload& workload) const override {
    check_name_and_size(workload.get<NamedKernel>().name, workload.get<NamedKernel>().size);
  }
  std::vector<Tensor> operands(const Workload&) const override { return {}; }
  double distance(const Workload&, const Workload&) const override { return HUGE_VAL; }
};

class CustomOperator final : public KernelOperator {
 public:
  std::string text(const Workload& workload) const override {
    const auto& kernel = workload.get<Custom>();
    std::string text = kernel_text(kernel.name, kernel.backend, kernel.source, kernel.size);
    add_field(text, "reference", kernel.has_reference ? "" : "none");
    return text;
  }

  void validate(const Workload& workload) const override {
    const auto& kernel = workload.get<Custom>();
    check_name_and_size(kernel.name, kernel.size);
    if (kernel.source.size() != kSourceDigits ||
        kernel.source.find_first_not_of("0123456789abcdef") != std::string::npos) {
      reject("source={} must be the {} hexadecimal digits that `hone workloads` shows",
             printable(kernel.source), kSourceDigits);
    }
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
};

}  // namespace

const Operator& Custom::op() {
  static const CustomOperator custom;
  return custom;
}

const Operator& NamedKernel::op() {
  static const NamedKernelOperator named;
  return named;
}

}  // namespace hone
