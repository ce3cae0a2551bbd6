#include "client/import/npy.h"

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
double number_of(uint64_t bits) {
  Number number;
  std::memcpy(&number, &bits, sizeof number);
  return static_cast<double>(number);
}

struct Type {
  std::string_view code;  // Its last letter is the size in bytes.
  const char* name;
  double (*value)(uint64_t bits);
};

constexpr std::array<Type, 13> kTypes = {{
    {"f2", "float16", [](uint64_t bits) { return value_of(Element::f16, bits); }},
    {"V2", "bfloat16", [](uint64_t bits) { return value_of(Element::bf16, bits); }},
    {"f4", "float32", number_of<float>},
    {"f8", "float64", number_of<double>},
    {"i1", "int8", number_of<int8_t>},
    {"i2", "int16", number_of<int16_t>},
    {"i4", "int32", number_of<int32_t>},
    {"i8", "int64", number_of<int64_t>},
    {"u1", "uint8", number_of<uint8_t>},
    {"u2", "uint16", number_of<uint16_t>},
    {"u4", "uint32", number_of<uint32_t>},
    {"u8", "uint64", number_of<uint64_t>},
    {"b1", "bool", number_of<uint8_t>},
}};

const Type& type_of(const std::string& description, const std::string& name) {
  for (const Type& type : kTypes) {
    if (description.size() == 3 && description.find_first_of("<>|=") == 0 &&
        description.ends_with(type.code))
      return type;
  }
  reject("{} holds '{}', but must hold floats, integers or bools", name, printable(description));
}

// Says where the element that is `index`th in row-major order lies in column-major order.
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

  const std::string description = header_value(header, "descr", name);
  const Type& type = type_of(description, name);
  const size_t width = type.code[1] - '0';
  Array array{parse_shape(header_value(header, "shape", name), name), {}, type.name};
  auto expected = static_cast<double>(width);
  for (const int64_t size : array.shape) expected *= static_cast<double>(size);
  if (expected != static_cast<double>(data.size())) {
    reject("{} has {} bytes of data, but its shape {} takes {:.0f}", name, data.size(),
           shape_text(array.shape), expected);
  }
  const bool fortran = header_value(header, "fortran_order", name) == "True";
  array.values.resize(data.size() / width);
  for (size_t i = 0; i < array.values.size(); ++i) {
    const size_t at = fortran ? column_major_index(i, array.shape) : i;
    uint64_t bits = 0;
    std::memcpy(&bits, data.data() + at * width, width);
    if (description[0] == '>') bits = __builtin_bswap64(bits) >> (64 - 8 * width);
    array.values[i] = type.value(bits);
    if (width == 8 && type.code[0] != 'f') array.wide_bits.push_back(bits);
  }
  return array;
}

std::string to_npy(const Tensor& tensor, const Bytes& bytes) {
  if (tensor.element == Element::bf16) {
    const Tensor wide{tensor.role, Element::f32, tensor.shape};
    return to_npy(wide, encode(wide, decode(tensor, bytes)));
  }
  if (tensor.element == Element::boolean) return to_npy("bool", tensor.shape, bytes);
  const char* kind = is_float(tensor.element)        ? "float"
                     : tensor.element == Element::u8 ? "uint"
                                                     : "int";
  return to_npy(fmt::format("{}{}", kind, 8 * element_bytes(tensor.element)), tensor.shape, bytes);
}

std::string to_npy(std::string_view type, const Shape& shape, const Bytes& bytes) {
  const std::string_view code =
      kTypes.at(std::ranges::find(kTypes, type, &Type::name) - kTypes.begin()).code;
  std::string header = fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                                   code[1] == '1' ? '|' : '<', code, fmt::join(shape, ", "),
                                   shape.size() == 1 ? "," : "");
  header.append(63 - (10 + header.size()) % 64, ' ') += '\n';
  std::string file(kMagic);
  file += {1, 0, static_cast<char>(header.size() % 256), static_cast<char>(header.size() / 256)};
  return file.append(header).append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
}

}  // namespace hone
