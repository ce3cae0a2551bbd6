#include "schema/workload.h"

namespace hone {

int64_t Conv::out(const Axis& axis) const {
  const int64_t pads = axis.pad_before + axis.pad_after;
  if (transposed) return (axis.in - 1) * axis.stride + axis.reach() + axis.output_pad - pads;
  const int64_t room = axis.in + pads - axis.reach();
  return room < 0 ? 0 : room / axis.stride + 1;
}

int64_t Conv::in_pixels() const {
  int64_t product = 1;
  for (const Axis& axis : axes) product *= axis.in;
  return product;
}

int64_t Conv::out_pixels() const {
  int64_t product = 1;
  for (const Axis& axis : axes) product *= out(axis);
  return product;
}

int64_t Conv::taps() const {
  int64_t product = 1;
  for (const Axis& axis : axes) product *= axis.filter;
  return product;
}

Conv Conv::in_three_dimensions() const {
  Conv wide = *this;
  wide.axes.insert(wide.axes.begin(), 3 - axes.size(), Axis{});
  return wide;
}

int64_t Workload::macs() const {
  if (custom() != nullptr) return 0;
  if (const Gemm* product = gemm()) return product->batch * product->m * product->n * product->k;
  const Conv& c = *conv();
  return c.n * (c.transposed ? c.in_pixels() : c.out_pixels()) * c.k * reduction_length();
}

int64_t Workload::reduction_length() const {
  if (const Gemm* product = gemm()) return product->k;
  return conv()->c / conv()->groups * conv()->taps();
}

Element input_element(DataType dtype) {
  switch (dtype) {
    case DataType::f32: return Element::f32;
    case DataType::f16: return Element::f16;
    case DataType::bf16: return Element::bf16;
    case DataType::s8s8: return Element::s8;
    case DataType::u8s8:
    case DataType::u8u8: return Element::u8;
    case DataType::b1: break;
  }
  return Element::b1;
}

Element weight_element(DataType dtype) {
  return dtype == DataType::u8s8 ? Element::s8 : input_element(dtype);
}

Element default_output(DataType dtype) {
  return is_float(input_element(dtype)) ? input_element(dtype) : Element::s32;
}

bool is_float(Element element) {
  return element == Element::f32 || element == Element::f16 || element == Element::bf16;
}

bool is_eight_bit(Element element) { return element == Element::s8 || element == Element::u8; }

}  // namespace hone
