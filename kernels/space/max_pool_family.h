// The base of the families that serve max pooling. Their kernels compare values as integer keys.
#pragma once

#include "kernels/compile/sources.h"
#include "kernels/space/family.h"
#include "schema/ops/max_pool.h"

namespace hone {

class MaxPoolFamily : public Family {
 public:
  std::string name() const final { return "max_pool"; }
  bool is_for(const Operator& op) const final { return &op == &MaxPool::op(); }
  std::optional<std::string> refusal(const Workload&, const Target&) const final {
    return std::nullopt;
  }

 protected:
  // With channels first, each plane is an image of one channel.
  static int64_t pixel_elements(const MaxPool& pool) {
    return pool.layout == Layout::nhwc ? pool.c : 1;
  }
  static int64_t planes(const MaxPool& pool) { return pool.n * pool.c / pixel_elements(pool); }

  static Constants constants_for(const Workload& workload, const Config& config) {
    const auto& pool = workload.get<MaxPool>();
    const std::map<Element, int64_t> mantissas = {
        {Element::f32, 23}, {Element::f16, 10}, {Element::bf16, 7}};
    Constants constants = {
        {"PLANES", planes(pool)},
        {"PIXEL_ELEMENTS", pixel_elements(pool)},
        {"ELEMENT_BYTES", element_bytes(workload.out)},
        {"IS_SIGNED", workload.out != Element::u8},
        {"MANTISSA_BITS", is_float(workload.out) ? mantissas.at(workload.out) : 0}};
    add_shape(pool.windows(), constants);
    add_knobs(config, constants);
    return constants;
  }
};

}  // namespace hone
