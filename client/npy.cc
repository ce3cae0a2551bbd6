#include "client/npy.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

namespace hone {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view kMagic = "\x93NUMPY";

// The value of `key` in the header, a Python dict, without its quotes or brackets.
std::string header_value(std::string_view header, std::string_view key, const std::string& name) {
  const size_t colon = header.find(':', header.find(key));
  const std::string_view rest =
      colon == std::string_view::npos ? "" : trim(header.substr(colon + 1));
  const bool enclosed =
      !rest.empty() && std::string_view("('\"").find(rest[0]) != std::string_view::npos;
  const size_t end =
      enclosed ? rest.find(rest[0] == '(' ? ')' : rest[0], 1) : rest.find_first_of(",}");
  if (end == std::string_view::npos) reject("{} has no '{}' in its .npy header", name, key);
  return std::string(trim(enclosed ? rest.substr(1, end - 1) : rest.substr(0, end)));
}

Shape parse_shape(const std::string& text, const std::string& name) {
  Shape shape;
  for (const std::string& piece : split(text, ',')) {
    if (trim(piece).empty()) continue;
    shape.push_back(parse_integer(trim(piece)).value_or(-1));
    if (shape.back() < 0 || shape.size() > 32)
      reject("{} has the bad shape ({})", name, printable(text));
  }
  return shape;
}

template <class Number>
float value_at(std::string_view data, size_t index, bool swapped) {
  std::array<char, sizeof(Number)> bytes;
  std::memcpy(bytes.data(), data.data() + index * sizeof(Number), sizeof(Number));
  if (swapped) std::reverse(bytes.begin(), bytes.end());
  return static_cast<float>(std::bit_cast<Number>(bytes));
}

// Where the element that is `index`th in row-major order lies in column-major order.
size_t column_major_index(size_t index, const Shape& shape) {
  size_t position = 0;
  for (size_t axis = shape.size(); axis-- > 0;) {
    position = position * shape[axis] + index % shape[axis];
    index /= shape[axis];
  }
  return position;
}

}  // namespace

Array parse_npy(std::string_view bytes, const std::string& name) {
  if (!bytes.starts_with(kMagic) || bytes.size() < 12) {
    reject("{} is not a .npy file{}", name,
           bytes.starts_with("PK") ? ", but a zip such as .npz" : "");
  }
  const size_t start = bytes[6] == 1 ? 10 : 12;
  size_t length = 0;
  std::memcpy(&length, bytes.data() + 8, start - 8);
  if (start + length > bytes.size()) reject("{} is cut short in its header", name);
  const std::string_view header = bytes.substr(start, length);
  const std::string_view data = bytes.substr(start + length);

  const std::string type = header_value(header, "descr", name);
  if (type != "<f4" && type != ">f4" && type != "<f8" && type != ">f8") {
    reject("{} holds '{}', but must hold float32 or float64", name, printable(type));
  }
  const bool wide = type[2] == '8';
  Array array{parse_shape(header_value(header, "shape", name), name)};
  double expected = wide ? 8 : 4;
  for (const int64_t size : array.shape) expected *= static_cast<double>(size);
  if (expected != static_cast<double>(data.size())) {
    reject("{} has {} bytes of data, but its shape {} takes {:.0f}", name, data.size(),
           shape_text(array.shape), expected);
  }
  const bool fortran = header_value(header, "fortran_order", name) == "True";
  array.values.resize(data.size() / (wide ? 8 : 4));
  for (size_t i = 0; i < array.values.size(); ++i) {
    const size_t at = fortran ? column_major_index(i, array.shape) : i;
    array.values[i] = (wide ? value_at<double> : value_at<float>)(data, at, type[0] == '>');
  }
  return array;
}

std::string to_npy(const Shape& shape, std::span<const float> values) {
  std::string header = fmt::format("{{'descr': '<f4', 'fortran_order': False, 'shape': ({}{}), }}",
                                   fmt::join(shape, ", "), shape.size() == 1 ? "," : "");
  header.append(63 - (10 + header.size()) % 64, ' ') += '\n';
  std::string bytes(kMagic);
  bytes += {1, 0, static_cast<char>(header.size() % 256), static_cast<char>(header.size() / 256)};
  return bytes.append(header).append(reinterpret_cast<const char*>(values.data()),
                                     values.size_bytes());
}

}  // namespace hone
