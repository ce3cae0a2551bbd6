#include "client/import/onnx/stored_tensor.h"

#include <onnx/onnx_pb.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <fstream>
#include <map>

#include "base/error.h"
#include "base/resources.h"
#include "base/text.h"

namespace hone::graph {
namespace {

using onnx::TensorProto;

constexpr size_t kMostAxes = 16;
constexpr double kMostElements = 0x1p48;

struct Type {
  int64_t bytes;
  double (*value)(uint64_t bits);
};

template <class Integer>
constexpr Type kInteger = {
    sizeof(Integer), [](uint64_t bits) { return static_cast<double>(static_cast<Integer>(bits)); }};
template <Element Kind, int64_t Bytes>
constexpr Type kFloat = {Bytes,
                         [](uint64_t bits) { return value_of(Kind, static_cast<uint32_t>(bits)); }};

const Type& type_of(const TensorProto& tensor) {
  static const std::map<int, Type> types = {
      {TensorProto::FLOAT, kFloat<Element::f32, 4>},
      {TensorProto::FLOAT16, kFloat<Element::f16, 2>},
      {TensorProto::BFLOAT16, kFloat<Element::bf16, 2>},
      {TensorProto::DOUBLE, {8, [](uint64_t bits) { return std::bit_cast<double>(bits); }}},
      {TensorProto::BOOL, kInteger<uint8_t>},
      {TensorProto::INT8, kInteger<int8_t>},
      {TensorProto::UINT8, kInteger<uint8_t>},
      {TensorProto::INT16, kInteger<int16_t>},
      {TensorProto::UINT16, kInteger<uint16_t>},
      {TensorProto::INT32, kInteger<int32_t>},
      {TensorProto::UINT32, kInteger<uint32_t>},
      {TensorProto::INT64, kInteger<int64_t>},
      {TensorProto::UINT64, kInteger<uint64_t>}};
  if (!types.contains(tensor.data_type()))
    reject("Hone does not read ONNX's type number {}", tensor.data_type());
  return types.at(tensor.data_type());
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

std::string external_bytes(const TensorProto& tensor, const Path& folder, int64_t size) {
  std::map<std::string, std::string> fields = {{"offset", "0"}};
  for (const auto& entry : tensor.external_data()) fields[entry.key()] = entry.value();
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

Values from_bytes(const std::string& bytes, const Type& type) {
  Values values(bytes.size() / type.bytes);
  for (size_t i = 0; i < values.size(); ++i) {
    uint64_t bits = 0;
    std::memcpy(&bits, &bytes[i * type.bytes], type.bytes);
    values[i] = type.value(bits);
  }
  return values;
}

Values read(const TensorProto& tensor, const Path& folder, int64_t elements) {
  const Type& type = type_of(tensor);
  if (tensor.data_location() == TensorProto::EXTERNAL)
    return from_bytes(external_bytes(tensor, folder, elements * type.bytes), type);
  Values values = from_bytes(tensor.raw_data(), type);
  values.insert(values.end(), tensor.float_data().begin(), tensor.float_data().end());
  values.insert(values.end(), tensor.double_data().begin(), tensor.double_data().end());
  for (const int32_t bits : tensor.int32_data()) values.push_back(type.value(bits));
  for (const int64_t bits : tensor.int64_data()) values.push_back(type.value(bits));
  for (const uint64_t bits : tensor.uint64_data()) values.push_back(type.value(bits));
  return values;
}

}  // namespace

std::optional<Shape> plausible(Shape shape) {
  double elements = 1;
  for (const int64_t size : shape) {
    if (size < 0) return std::nullopt;
    elements *= std::max(1.0, static_cast<double>(size));
  }
  return shape.size() <= kMostAxes && elements <= kMostElements ? std::optional(std::move(shape))
                                                                : std::nullopt;
}

void hold(const TensorProto& tensor, const Path& folder, Value& value) {
  value.type = tensor.data_type();
  value.shape = plausible({tensor.dims().begin(), tensor.dims().end()});
  if (!value.shape) reject("the tensor '{}' has impossible sizes", printable(value.name));
  make_constant(value,
                [&tensor, folder, &value] { return read(tensor, folder, value.elements()); });
}

void make_constant(Value& value, Data data) {
  value.data = [data = std::move(data), &value] {
    if (value.numbers) return *value.numbers;
    try {
      if (value.elements() > kMostEagerElements)
        require_memory(value.elements() * 16, "reading it");
      Values values = data();
      if (std::ssize(values) != value.elements())
        reject("it has {} values, but needs {}", values.size(), value.elements());
      return values;
    } catch (const Error& error) {
      fail(error.kind(), "the tensor '{}': {}", printable(value.name), error.what());
    }
  };
  if (value.elements() > kMostEagerElements) return;
  try {
    value.numbers = value.data();
  } catch (const Error&) {
    // Whoever needs them will hear why.
  }
}

}  // namespace hone::graph
