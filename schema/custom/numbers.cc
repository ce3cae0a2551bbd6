// T1's types of numbers, and their bytes.
#include <bit>
#include <cmath>

#include "schema/custom/definition.h"

namespace hone::custom {
namespace {

using NumberKind = NumberType::Kind;

constexpr double kMostHalf = 65504;

uint64_t half_bits(double number) {
  if (std::isnan(number)) return 0x7e00;
  if (std::isinf(number)) return number < 0 ? 0xfc00 : 0x7c00;
  const double size = std::abs(number);
  const int exponent = std::max(-14, size == 0 ? -14 : std::ilogb(size));
  // A fraction that rounds up to 2 carries into the exponent.
  const auto fraction = static_cast<uint64_t>(std::nearbyint(std::ldexp(size, 10 - exponent)));
  return (std::signbit(number) ? 0x8000 : 0) |
         ((static_cast<uint64_t>(exponent + 14) << 10) + fraction);
}

double half_value(uint64_t bits) {
  const auto exponent = static_cast<int>(bits >> 10 & 31);
  const auto fraction = static_cast<double>(bits & 1023);
  double size = std::ldexp(exponent == 0 ? fraction : 1024 + fraction, std::max(exponent, 1) - 25);
  if (exponent == 31) size = fraction == 0 ? HUGE_VAL : NAN;
  return (bits & 0x8000) != 0 ? -size : size;
}

}  // namespace

std::optional<std::pair<NumberType, int64_t>> type_named(std::string_view name) {
  if (name == "bool") return type_named("uint8");
  if (name == "int" || name == "uint") return type_named(std::string(name) + "32");
  for (const int64_t bytes : {1, 2, 4, 8}) {
    if (name == fmt::format("int{}", 8 * bytes)) return {{{NumberKind::signed_integer, bytes}, 1}};
    if (name == fmt::format("uint{}", 8 * bytes))
      return {{{NumberKind::unsigned_integer, bytes}, 1}};
  }
  for (const auto& [real, bytes] : {std::pair("half", 2), {"float", 4}, {"double", 8}}) {
    for (const int64_t lanes : {1, 2, 4, 8, 16}) {
      if (name == real + (lanes == 1 ? "" : std::to_string(lanes)))
        return {{{NumberKind::real, bytes}, lanes}};
    }
  }
  return std::nullopt;
}

std::string name_of(const NumberType& type) {
  // These are in the order of Kind.
  constexpr auto kKinds = words("int", "uint", "float");
  return fmt::format("{}{}", kKinds.at(static_cast<size_t>(type.kind)), 8 * type.bytes);
}

uint64_t bits_of(const NumberType& type, const Value& number) {
  const long double exact = number.as_number();
  const auto bits = static_cast<int>(8 * type.bytes);
  if (type.kind == NumberKind::real) {
    const auto real = static_cast<double>(exact);
    if (bits == 64) return std::bit_cast<uint64_t>(real);
    if (bits == 16 && (std::abs(real) <= kMostHalf || !std::isfinite(real))) return half_bits(real);
    if (bits == 32 && !(std::abs(real) > __FLT_MAX__ && std::isfinite(real)))
      return std::bit_cast<uint32_t>(static_cast<float>(real));
  } else {
    const long double values = std::ldexp(1.0L, bits);
    const long double least = type.kind == NumberKind::signed_integer ? -values / 2 : 0;
    if (exact >= least && exact < least + values && exact == std::trunc(exact))
      return static_cast<uint64_t>(exact < 0 ? exact + values : exact);
  }
  reject("its Type cannot hold {}", to_text(number));
}

long double number_in(const NumberType& type, uint64_t bits) {
  const int64_t spare = 64 - 8 * type.bytes;
  if (type.kind == NumberKind::unsigned_integer) return bits;
  if (type.kind == NumberKind::signed_integer) return static_cast<int64_t>(bits << spare) >> spare;
  if (type.bytes == 2) return half_value(bits);
  return type.bytes == 4 ? std::bit_cast<float>(static_cast<uint32_t>(bits))
                         : std::bit_cast<double>(bits);
}

}  // namespace hone::custom
