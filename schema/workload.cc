#include "schema/workload.h"

#include "schema/ops/operator.h"
#include "schema/ranges.h"

namespace hone {

std::string name(DataType dtype) {
  if (dtype.is_tf32) return "tf32";
  if (dtype.has_half_sums) return "f16acc16";
  const bool is_one_word = dtype.input == dtype.weights && !is_eight_bit(dtype.input);
  return is_one_word ? name(dtype.input) : name(dtype.input) + name(dtype.weights);
}

DataType parse_dtype(std::string_view key, std::string_view word) {
  std::vector<std::string> names;
  for (const DataType dtype : kDataTypes) {
    if (names.emplace_back(name(dtype)) == word) return dtype;
  }
  reject("{}={} is not one of {}", key, printable(word), join(names, ", "));
}

const Operator& Attributes::op() const {
  if (op_ == nullptr) fail("the workload has no operator");
  return *op_;
}

int64_t Workload::macs() const {
  if (!op().multiplies()) return 0;
  return timed_mean(*this, [](const Workload& fixed) { return fixed.op().steps(fixed); });
}

Element default_output(DataType dtype) {
  return is_float(dtype.input) ? dtype.input : Element::s32;
}

bool is_float(Element element) {
  return element == Element::f32 || element == Element::f16 || element == Element::bf16;
}

bool is_eight_bit(Element element) { return element == Element::s8 || element == Element::u8; }

}  // namespace hone
