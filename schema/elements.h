// A tensor's values as plain numbers, and as the bytes that a kernel gets.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <vector>

#include "schema/tensor.h"

namespace hone {

// Row-major, with one number for each element. A double holds every type exactly, but s64 only up
// to kLargestExactInteger.
using Values = std::vector<double>;
constexpr double kLargestExactInteger = 0x1p53;
using Bytes = std::vector<std::byte>;
using TensorValues = std::map<Role, Values>;
using TensorBytes = std::map<Role, Bytes>;

// Bytes that lie elsewhere, or a copy of some that the host cannot address.
class View {
 public:
  View() = default;
  explicit View(std::span<const std::byte> bytes) : bytes_(bytes) {}
  static View owning(Bytes bytes);

  const std::byte* data() const { return bytes_.data(); }
  size_t size() const { return bytes_.size(); }
  bool empty() const { return bytes_.empty(); }
  const std::byte& operator[](size_t index) const { return bytes_[index]; }
  const std::byte* begin() const { return data(); }
  const std::byte* end() const { return data() + size(); }

 private:
  std::span<const std::byte> bytes_;
  std::shared_ptr<const Bytes> copy_;
};
using TensorViews = std::map<Role, View>;

TensorViews views_of(const TensorBytes& tensors);

struct Limits {
  double least;
  double most;
};

// Gives what an element stands for, whose bits are the low ones of `bits`. It is not for s64.
double value_of(Element element, uint32_t bits);

// Gives the limits of the finite values.
Limits limits_of(Element element);

// The most that rounding to a float type moves a value, relative to its size.
double rounding_of(Element element);

// The nearest value of the type, with ties to even. Floats overflow to infinity; integers saturate.
double nearest_in(Element element, double value);

// Rounds to ten bits of mantissa, with ties away from zero.
float nearest_tf32(float value);

// Drops the fraction, and saturates. NaN gives 0.
int64_t to_integer(double value);

// One element of an array of any type but b1.
double load_element(Element element, std::span<const std::byte> bytes, int64_t index);
void store_element(Element element, double value, std::span<std::byte> bytes, int64_t index);

// The value of each f16, by its bits.
const float* half_values();

// This is for loops over many elements. It calls `use` with a function that does what
// load_element() does.
template <class Use>
void with_loader(Element element, std::span<const std::byte> bytes, Use use) {
  const auto as = [&]<class Unit>(Unit, auto value_in) {
    use([data = bytes.data(), value_in](int64_t index) -> double {
      Unit unit;
      std::memcpy(&unit, data + index * sizeof unit, sizeof unit);
      return static_cast<double>(value_in(unit));
    });
  };
  switch (element) {
    case Element::f32: return as(float{}, std::identity());
    case Element::s32: return as(int32_t{}, std::identity());
    case Element::s8: return as(int8_t{}, std::identity());
    case Element::f16:
      return as(uint16_t{}, [values = half_values()](uint16_t bits) { return values[bits]; });
    case Element::bf16:
      return as(uint16_t{}, [](uint32_t bits) { return std::bit_cast<float>(bits << 16); });
    case Element::s64: return as(int64_t{}, std::identity());
    case Element::boolean:
    case Element::u8:
    case Element::b1: return as(uint8_t{}, std::identity());
  }
}

// A b1 tensor with a byte for each element.
Bytes unpacked_bits(const Tensor& tensor, std::span<const std::byte> bytes);

// Stores the nearest values of the tensor's type. The bits that fill up the last byte along a b1
// tensor's bit axis are taken from `filler`.
Bytes encode(const Tensor& tensor, const Values& values, std::byte filler = {});
Values decode(const Tensor& tensor, std::span<const std::byte> bytes);

// Each tensor of `values`, encoded as the workload has it.
TensorBytes encode(const Workload& workload, const TensorValues& values, std::byte filler = {});

}  // namespace hone
