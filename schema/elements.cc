#include "schema/elements.h"

#include <algorithm>
#include <bit>
#include <cfloat>
#include <cmath>
#include <cstring>

namespace hone {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr int kHalfLeastExponent = -14;  // No normal number has a lower one.

int fraction_bits(Element element) {
  if (element == Element::f32) return 23;
  return element == Element::f16 ? 10 : 7;
}

// `value` is one that f16 has.
uint16_t half_bits(double value) {
  const int sign = std::signbit(value) ? 0x8000 : 0;
  if (!std::isfinite(value)) return sign | (std::isnan(value) ? 0x7e00 : 0x7c00);
  const int exponent = std::max(std::ilogb(value), kHalfLeastExponent);
  // A normal number's leading one carries into the exponent, which is why that starts from 0.
  const auto digits = static_cast<int>(std::ldexp(std::abs(value), 10 - exponent));
  return sign | (((exponent - kHalfLeastExponent) << 10) + digits);
}

double half_value(uint16_t bits) {
  const int exponent = bits >> 10 & 31;
  const int fraction = bits & 1023;
  double size = std::ldexp(exponent == 0 ? fraction : 1024 + fraction, std::max(exponent, 1) - 25);
  if (exponent == 31) size = fraction == 0 ? INFINITY : NAN;
  return bits >> 15 != 0 ? -size : size;
}

uint32_t bits_of(Element element, double value) {
  const double nearest = nearest_in(element, value);
  if (!is_float(element)) return static_cast<uint32_t>(static_cast<int32_t>(nearest));
  if (element == Element::f16) return half_bits(nearest);
  return std::bit_cast<uint32_t>(static_cast<float>(nearest)) >>
         (element == Element::bf16 ? 16 : 0);
}

// Calls visit(element, byte, bit) with the position of each element of a b1 tensor.
template <class Visit>
void for_each_bit(const Tensor& tensor, Visit visit) {
  const int64_t length = tensor.shape[tensor.bit_axis];
  const int64_t stored_length = tensor.stored_shape()[tensor.bit_axis];
  int64_t inner = 1;
  for (size_t axis = tensor.bit_axis + 1; axis < tensor.shape.size(); ++axis)
    inner *= tensor.shape[axis];
  const int64_t rows = tensor.elements() / inner;
  for (int64_t row = 0; row < rows; ++row) {
    const int64_t at = row % length;
    const int64_t first = (row / length * stored_length + at / 8) * inner;
    for (int64_t i = 0; i < inner; ++i) visit(row * inner + i, first + i, std::byte{1} << at % 8);
  }
}

}  // namespace

View View::owning(Bytes bytes) {
  auto copy = std::make_shared<const Bytes>(std::move(bytes));
  View view(*copy);
  view.copy_ = std::move(copy);
  return view;
}

TensorViews views_of(const TensorBytes& tensors) {
  TensorViews views;
  for (const auto& [role, bytes] : tensors) views[role] = View(bytes);
  return views;
}

const float* half_values() {
  static const std::vector<float> values = [] {
    std::vector<float> all(UINT16_MAX + 1);
    for (size_t bits = 0; bits < all.size(); ++bits)
      all[bits] = static_cast<float>(half_value(bits));
    return all;
  }();
  return values.data();
}

Bytes unpacked_bits(const Tensor& tensor, std::span<const std::byte> bytes) {
  Bytes bits(tensor.elements());
  for_each_bit(tensor, [&](int64_t element, int64_t byte, std::byte bit) {
    bits[element] = static_cast<std::byte>((bytes[byte] & bit) == bit);
  });
  return bits;
}

double value_of(Element element, uint32_t bits) {
  switch (element) {
    case Element::f32: return std::bit_cast<float>(bits);
    case Element::f16: return half_value(bits);
    case Element::bf16: return std::bit_cast<float>(bits << 16);
    case Element::s32: return static_cast<int32_t>(bits);
    case Element::s8: return static_cast<int8_t>(bits);
    case Element::u8:
    case Element::s64:
    case Element::boolean:
    case Element::b1: break;
  }
  return bits;
}

Limits limits_of(Element element) {
  switch (element) {
    case Element::f32: return {-FLT_MAX, FLT_MAX};
    case Element::f16: return {-65504, 65504};
    case Element::bf16: return {-0x1.fep127, 0x1.fep127};
    case Element::s32: return {INT32_MIN, INT32_MAX};
    case Element::s8: return {-128, 127};
    case Element::u8: return {0, 255};
    case Element::s64: return {-0x1p63, 0x1p63};
    case Element::boolean:
    case Element::b1: break;
  }
  return {0, 1};
}

double rounding_of(Element element) { return std::ldexp(0.5, -fraction_bits(element)); }

double nearest_in(Element element, double value) {
  if (element == Element::f32) return static_cast<float>(value);
  const auto [least, most] = limits_of(element);
  if (!is_float(element)) return std::nearbyint(std::fmin(std::fmax(value, least), most));
  if (!std::isfinite(value)) return value;
  const int least_exponent = element == Element::f16 ? kHalfLeastExponent : FLT_MIN_EXP - 1;
  const int last_digit = std::max(std::ilogb(value), least_exponent) - fraction_bits(element);
  const double nearest = std::ldexp(std::nearbyint(std::ldexp(value, -last_digit)), last_digit);
  return std::abs(nearest) > most ? std::copysign(INFINITY, value) : nearest;
}

float nearest_tf32(float value) {
  if (std::isnan(value)) return value;
  return std::bit_cast<float>((std::bit_cast<uint32_t>(value) + 0x1000) & 0xffffe000);
}

int64_t to_integer(double value) {
  if (std::isnan(value)) return 0;
  return value >= 0x1p63 ? INT64_MAX : static_cast<int64_t>(std::max(value, -0x1p63));
}

double load_element(Element element, std::span<const std::byte> bytes, int64_t index) {
  const auto load = [&](auto unit) {
    std::memcpy(&unit, &bytes[index * sizeof unit], sizeof unit);
    return value_of(element, unit);
  };
  if (element == Element::s64) {
    int64_t whole = 0;
    std::memcpy(&whole, &bytes[index * sizeof whole], sizeof whole);
    return static_cast<double>(whole);
  }
  if (element == Element::f32 || element == Element::s32) return load(uint32_t{});
  return element == Element::f16 || element == Element::bf16 ? load(uint16_t{}) : load(uint8_t{});
}

void store_element(Element element, double value, std::span<std::byte> bytes, int64_t index) {
  const auto store = [&](auto unit) {
    unit = static_cast<decltype(unit)>(bits_of(element, value));
    std::memcpy(&bytes[index * sizeof unit], &unit, sizeof unit);
  };
  if (element == Element::s64) {
    const int64_t whole = to_integer(std::nearbyint(value));
    std::memcpy(&bytes[index * sizeof whole], &whole, sizeof whole);
    return;
  }
  if (element == Element::f32 || element == Element::s32) return store(uint32_t{});
  element == Element::f16 || element == Element::bf16 ? store(uint16_t{}) : store(uint8_t{});
}

Bytes encode(const Tensor& tensor, const Values& values, std::byte filler) {
  if (std::ssize(values) != tensor.elements()) {
    fail("{} values do not fill the {}, of shape {}", values.size(), name(tensor.role),
         shape_text(tensor.shape));
  }
  Bytes bytes(tensor.bytes(), filler);
  if (tensor.element == Element::b1) {
    for_each_bit(tensor, [&](int64_t element, int64_t byte, std::byte bit) {
      bytes[byte] = values[element] != 0 ? bytes[byte] | bit : bytes[byte] & ~bit;
    });
    return bytes;
  }
  if (tensor.element == Element::f32) {
    std::ranges::transform(values, reinterpret_cast<float*>(bytes.data()),
                           [](double value) { return static_cast<float>(value); });
    return bytes;
  }
  for (int64_t i = 0; i < std::ssize(values); ++i)
    store_element(tensor.element, values[i], bytes, i);
  return bytes;
}

Values decode(const Tensor& tensor, std::span<const std::byte> bytes) {
  Values values(tensor.elements());
  const Bytes bits = tensor.element == Element::b1 ? unpacked_bits(tensor, bytes) : Bytes();
  with_loader(tensor.element, bits.empty() ? bytes : bits, [&](auto load) {
    for (int64_t i = 0; i < std::ssize(values); ++i) values[i] = load(i);
  });
  return values;
}

TensorBytes encode(const Workload& workload, const TensorValues& values, std::byte filler) {
  TensorBytes bytes;
  for (const auto& [role, each] : values)
    bytes[role] = encode(tensor_of(workload, role), each, filler);
  return bytes;
}

}  // namespace hone
