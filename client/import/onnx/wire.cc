#include "client/import/onnx/wire.h"

#include <array>
#include <bit>

#include "base/error.h"

namespace hone::onnx_file {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr size_t kLongestVarint = 10;
constexpr uint64_t kLastFieldNumber = (uint64_t{1} << 29) - 1;

[[noreturn]] void reject_malformed() { reject("this is not an ONNX model, or it is cut short"); }

// A varint has seven bits in each byte, lowest first. The top bit says that more follow.
std::string as_varint(uint64_t value) {
  std::string bytes;
  for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
  return bytes += static_cast<char>(value);
}

}  // namespace

WireField WireReader::field() {
  const uint64_t tag = varint();
  if (tag >> 3 == 0 || tag >> 3 > kLastFieldNumber) reject_malformed();
  const auto number = static_cast<int>(tag >> 3);
  const auto type = static_cast<WireType>(tag & 7);
  const std::string_view from = rest_;
  switch (type) {
    case WireType::varint:
      varint();
      return {number, type, from.substr(0, from.size() - rest_.size())};
    case WireType::fixed64: return {number, type, take(8)};
    case WireType::length_delimited: return {number, type, take(varint())};
    case WireType::fixed32: return {number, type, take(4)};
  }
  reject_malformed();
}

uint64_t WireReader::varint() {
  uint64_t value = 0;
  for (size_t place = 0; place < kLongestVarint && place < rest_.size(); ++place) {
    const auto byte = static_cast<unsigned char>(rest_[place]);
    value |= uint64_t{byte & 0x7fU} << 7 * place;
    if (byte >= 0x80) continue;
    rest_.remove_prefix(place + 1);
    return value;
  }
  reject_malformed();
}

std::string_view WireReader::take(uint64_t count) {
  if (count > rest_.size()) reject_malformed();
  const std::string_view taken = rest_.substr(0, count);
  rest_.remove_prefix(count);
  return taken;
}

// The length comes before the fields but is known after them, so this leaves room for it.
WireWriter::WireWriter(WireWriter& parent, int field) : bytes_(parent.bytes_) {
  add_tag(field, WireType::length_delimited);
  bytes_.append(kLongestVarint, '\0');
  start_ = bytes_.size();
}

WireWriter::~WireWriter() {
  if (start_ != 0)
    bytes_.replace(start_ - kLongestVarint, kLongestVarint, as_varint(bytes_.size() - start_));
}

void WireWriter::add_integer(int field, int64_t value) {
  add_tag(field, WireType::varint);
  bytes_ += as_varint(static_cast<uint64_t>(value));
}

void WireWriter::add_float(int field, float value) {
  add_tag(field, WireType::fixed32);
  const auto raw = std::bit_cast<std::array<char, sizeof value>>(value);
  bytes_.append(raw.data(), raw.size());
}

void WireWriter::add_bytes(int field, std::string_view value) {
  add_tag(field, WireType::length_delimited);
  bytes_ += as_varint(value.size());
  bytes_ += value;
}

void WireWriter::add_tag(int field, WireType type) {
  bytes_ += as_varint(static_cast<uint64_t>(field) << 3 | static_cast<uint64_t>(type));
}

}  // namespace hone::onnx_file
