#include "kernels/custom/fills.h"

#include <cmath>
#include <cstring>
#include <random>

#include "base/random.h"

namespace hone::custom {
namespace {

template <class Bits>
Bytes filled_by(const Argument& argument, const Bits& bits_for) {
  Bytes bytes(argument.bytes());
  for (int64_t i = 0; i < argument.count; ++i) {
    const uint64_t bits = bits_for(i);
    std::memcpy(&bytes[i * argument.type.bytes], &bits, argument.type.bytes);
  }
  return bytes;
}

// The standard fixes the engine's numbers, but not those of its distributions.
Bytes random_bytes(const Argument& argument, const Fill& fill) {
  std::mt19937_64 engine(fill.seed);
  if (argument.type.kind == NumberType::Kind::real) {
    const auto most = static_cast<double>(fill.value.as_number());
    return filled_by(
        argument, [&](int64_t) { return bits_of(argument.type, {draw_fraction(engine) * most}); });
  }
  const long double most = fill.value.as_number();
  const auto last = static_cast<uint64_t>(std::abs(most));
  return filled_by(argument, [&](int64_t) {
    const uint64_t size = last == UINT64_MAX ? engine() : engine() % (last + 1);
    return most < 0 ? 0 - size : size;
  });
}

Bytes generated_bytes(const Definition& definition, const Argument& argument,
                      const Expression& generator) {
  List variables = {definition.problem_size, {}};
  return filled_by(argument, [&](int64_t i) {
    variables[1] = {i};
    const Value value = generator.evaluate(variables);
    try {
      return bits_of(argument.type, value);
    } catch (const Error& error) {
      reject("{}: for i={}, {}", generator.place(), i, error.what());
    }
  });
}

}  // namespace

Bytes filled(const Definition& definition, const Argument& argument, const Fill& fill) {
  if (fill.generator) return generated_bytes(definition, argument, *fill.generator);
  if (fill.type == FillType::random) return random_bytes(argument, fill);
  if (fill.type == FillType::data) {
    const std::span<const std::byte> bytes = std::as_bytes(std::span(fill.data));
    return {bytes.begin(), bytes.end()};
  }
  return filled_by(argument, [bits = bits_of(argument.type, fill.value)](int64_t) { return bits; });
}

std::string scalar_text(const Definition& definition, const Argument& scalar) {
  const long double number =
      number_in(scalar.type, bits_at(filled(definition, scalar, scalar.fill), scalar.type, 0));
  if (scalar.type.kind != NumberType::Kind::real) return fmt::format("{:.0f}", number);
  return scalar.type.bytes == 8 ? fmt::format("{}", static_cast<double>(number))
                                : fmt::format("{}", static_cast<float>(number));
}

uint64_t bits_at(const Bytes& bytes, const NumberType& type, int64_t index) {
  uint64_t bits = 0;
  std::memcpy(&bits, &bytes[index * type.bytes], type.bytes);
  return bits;
}

}  // namespace hone::custom
