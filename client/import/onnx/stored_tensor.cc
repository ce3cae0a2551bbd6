#include "client/import/onnx/stored_tensor.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <fstream>
#include <map>

#include "client/import/onnx/fields.h"

namespace hone::onnx_file {
namespace {

using graph::Type;

struct Encoding {
  int64_t bytes;
  double (*value)(uint64_t bits);
};

template <class Integer>
constexpr Encoding kInteger = {
    sizeof(Integer), [](uint64_t bits) { return static_cast<double>(static_cast<Integer>(bits)); }};
template <Element Kind, int64_t Bytes>
constexpr Encoding kFloat = {
    Bytes, [](uint64_t bits) { return value_of(Kind, static_cast<uint32_t>(bits)); }};

const Encoding& encoding_of(Type type) {
  static const std::map<Type, Encoding> encodings = {
      {Type::f32, kFloat<Element::f32, 4>},
      {Type::f16, kFloat<Element::f16, 2>},
      {Type::bf16, kFloat<Element::bf16, 2>},
      {Type::f64, {8, [](uint64_t bits) { return std::bit_cast<double>(bits); }}},
      {Type::boolean, {1, [](uint64_t bits) { return bits != 0 ? 1.0 : 0.0; }}},
      {Type::s8, kInteger<int8_t>},
      {Type::u8, kInteger<uint8_t>},
      {Type::s16, kInteger<int16_t>},
      {Type::u16, kInteger<uint16_t>},
      {Type::s32, kInteger<int32_t>},
      {Type::u32, kInteger<uint32_t>},
      {Type::s64, kInteger<int64_t>},
      {Type::u64, kInteger<uint64_t>}};
  if (!encodings.contains(type)) reject("Hone does not read {}", graph::type_text(type));
  return encodings.at(type);
}

bool is_within(const Path& file, const Path& folder) {
  return std::ranges::mismatch(folder, file).in1 == folder.end();
}

// Neither path has a link in it. A Hugging Face cache keeps the contents of REPO/snapshots/REVISION
// in REPO/blobs, which therefore counts as a part of the model's folder.
bool belongs_to_model(const Path& file, const Path& folder) {
  if (is_within(file, folder)) return true;
  const Path repository = file.parent_path().parent_path();
  return file.parent_path().filename() == "blobs" &&
         is_within(folder.parent_path(), repository / "snapshots");
}

std::string external_bytes(const Message& tensor, const Path& folder, int64_t size) {
  std::map<std::string, std::string> fields = {{"offset", "0"}};
  for (const Message& entry : tensor.messages(tensor_proto::kExternalData))
    fields[entry.text(entry_proto::kKey)] = entry.text(entry_proto::kValue);
  // A model from elsewhere must not copy any file that it likes into an export.
  const Path location = Path(fields["location"]).lexically_normal();
  if (location.empty() || location.is_absolute() || *location.begin() == "..")
    reject("its file '{}' is not within the model's folder", printable(fields["location"], 200));
  const std::string path = printable((folder / location).string(), 200);
  std::error_code error;
  const Path file = std::filesystem::canonical(folder / location, error);
  const uintmax_t length = error ? 0 : std::filesystem::file_size(file, error);
  if (error) reject("cannot read its file {}: {}", path, error.message());
  if (!belongs_to_model(file, std::filesystem::canonical(folder / ".", error)) || error) {
    reject(
        "its file {} is a link to {}, which is not within the model's folder; if you trust it, "
        "copy it there",
        path, printable(file.string(), 200));
  }
  const int64_t offset = parse_integer(fields["offset"]).value_or(-1);
  if (offset < 0 || static_cast<uintmax_t>(offset) + size > length)
    reject("its file {} is too short", path);
  std::string bytes(size, 0);
  if (!std::ifstream(file).seekg(offset).read(bytes.data(), size))
    reject("cannot read its file {}", path);
  return bytes;
}

Values from_bytes(std::string_view bytes, Type type) {
  const Encoding& encoding = encoding_of(type);
  Values values(bytes.size() / encoding.bytes);
  if (type == Type::f32)
    return decode({.shape = {std::ssize(values)}}, std::as_bytes(std::span(bytes)));
  for (size_t i = 0; i < values.size(); ++i) {
    uint64_t bits = 0;
    std::memcpy(&bits, &bytes[i * encoding.bytes], encoding.bytes);
    values[i] = encoding.value(bits);
  }
  return values;
}

Values nibbles_of(const Values& bytes, Type type, int64_t elements) {
  Values values(std::min(elements, 2 * std::ssize(bytes)));
  for (size_t i = 0; i < values.size(); ++i) {
    const int bits = static_cast<int>(bytes[i / 2]) >> (i % 2 * 4) & 15;
    values[i] = type == Type::s4 && bits >= 8 ? bits - 16 : bits;
  }
  return values;
}

Values numbers_of(const Message& tensor, const Path& folder, Type type, int64_t elements) {
  using namespace tensor_proto;
  if (graph::is_nibble(type))
    return nibbles_of(numbers_of(tensor, folder, Type::u8, (elements + 1) / 2), type, elements);
  const Encoding& encoding = encoding_of(type);
  if (tensor.integer(kDataLocation) == kExternal)
    return from_bytes(external_bytes(tensor, folder, elements * encoding.bytes), type);
  if (!tensor.bytes(kRawData).empty()) return from_bytes(tensor.bytes(kRawData), type);
  Values values = type == Type::f64 ? tensor.doubles(kDoubleData) : tensor.floats(kFloatData);
  for (const int field : {kInt32Data, kInt64Data, kUint64Data}) {
    for (const int64_t bits : tensor.integers(field)) values.push_back(encoding.value(bits));
  }
  return values;
}

}  // namespace

graph::StoredTensor stored_tensor(const Message& tensor, const Path& folder) {
  const Type type = graph::type_numbered(tensor.integer(tensor_proto::kDataType));
  const Shape shape = tensor.integers(tensor_proto::kDims);
  return {type, shape, [=] { return numbers_of(tensor, folder, type, graph::product(shape)); }};
}

graph::StoredTensor raw_tensor(Type type, const Shape& shape, std::string_view bytes) {
  return {type, shape, [=] {
            if (!graph::is_nibble(type)) return from_bytes(bytes, type);
            return nibbles_of(from_bytes(bytes, Type::u8), type, graph::product(shape));
          }};
}

graph::StoredTensor sparse_tensor(const Message& sparse, const Path& folder) {
  const graph::StoredTensor values = stored_tensor(sparse.message(sparse_proto::kValues), folder);
  return {values.type, sparse.integers(sparse_proto::kDims),
          []() -> Values { reject("Hone does not read sparse tensors"); }};
}

}  // namespace hone::onnx_file
