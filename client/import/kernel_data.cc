#include "client/import/kernel_data.h"

namespace hone {
namespace {

uint64_t element_bits(const custom::NumberType& type, const Array& array, size_t index) {
  if (array.wide_bits.empty()) return custom::bits_of(type, {array.values[index]});
  const uint64_t bits = array.wide_bits[index];
  if (array.type == name_of(type)) return bits;
  if (array.type == "uint64" && bits > INT64_MAX)
    return custom::bits_of(type, {array.values[index]});
  return custom::bits_of(type, {static_cast<int64_t>(bits)});
}

}  // namespace

std::string bytes_as(const custom::NumberType& type, const Array& array,
                     const std::string& name) try {
  std::string bytes;
  bytes.reserve(array.values.size() * type.bytes);
  for (size_t i = 0; i < array.values.size(); ++i) {
    const uint64_t bits = element_bits(type, array, i);
    bytes.append(reinterpret_cast<const char*>(&bits), type.bytes);
  }
  return bytes;
} catch (const Error& error) {
  reject("{}: {}", name, error.what());
}

}  // namespace hone
