#include "client/libhone/dlpack.h"

#include <algorithm>
#include <cstring>
#include <span>

#include "schema/custom/definition.h"

namespace hone {
namespace {

constexpr int kMostAxes = 64;
// These are later than the oldest DLPack header that builds this.
constexpr int kCudaManaged = 13;
constexpr uint8_t kBoolCode = 6;

std::string type_text(DLDataType type) {
  constexpr auto kKinds = words("int", "uint", "float", "handle", "bfloat", "complex", "bool");
  return fmt::format("{}{}{}", type.code < kKinds.size() ? kKinds[type.code] : "other", type.bits,
                     type.lanes == 1 ? "" : fmt::format("x{}", type.lanes));
}

// A caller's header may know kinds that this enum cannot hold.
int kind_of(const DLDevice& device) {
  int kind = 0;
  std::memcpy(&kind, &device.device_type, sizeof kind);
  return kind;
}

std::string device_text(const DLDevice& device) {
  switch (kind_of(device)) {
    case kDLCPU: return "the CPU";
    case kDLCUDA: return fmt::format("CUDA device {}", device.device_id);
    case kDLOpenCL: return "an OpenCL device";
    default: return fmt::format("a device of DLPack type {}", kind_of(device));
  }
}

std::span<const int64_t> without_leading_ones(std::span<const int64_t> shape) {
  while (!shape.empty() && shape.front() == 1) shape = shape.subspan(1);
  return shape;
}

bool has_elements(std::span<const int64_t> shape, int64_t count) {
  for (const int64_t size : shape) {
    if (size < 1 || count % size != 0) return false;
    count /= size;
  }
  return count == 1;
}

// The shapes agree, but for leading ones.
void check_strides(const hone_tensor& wanted, const DLTensor& given) {
  for (int back = 1; back <= std::min(wanted.ndim, given.ndim); ++back) {
    if (given.shape[given.ndim - back] == 1 ||
        (given.strides != nullptr &&
         given.strides[given.ndim - back] == wanted.strides[wanted.ndim - back]))
      continue;
    reject("{} must have the strides {}", wanted.role,
           shape_text({wanted.strides, wanted.strides + wanted.ndim}));
  }
}

std::span<const int64_t> valid_shape(const char* role, const DLTensor& given) {
  if (given.ndim < 0 || given.ndim > kMostAxes || (given.ndim > 0 && given.shape == nullptr))
    reject("{} has no valid shape", role);
  return {given.shape, static_cast<size_t>(given.ndim)};
}

// A custom kernel's arrays have only a number of elements.
void check_layout(const hone_tensor& wanted, const DLTensor& given, bool is_custom) {
  const std::span<const int64_t> shape = valid_shape(wanted.role, given);
  const std::span<const int64_t> due(wanted.shape, wanted.ndim);
  if (is_custom ? !has_elements(shape, due[0])
                : !std::ranges::equal(without_leading_ones(shape), without_leading_ones(due))) {
    reject("{} has the shape {}, but must be {}", wanted.role,
           shape_text({shape.begin(), shape.end()}), shape_text({due.begin(), due.end()}));
  }
  if (wanted.strides != nullptr) return check_strides(wanted, given);
  int64_t dense = 1;
  for (int axis = given.ndim - 1; given.strides != nullptr && axis >= 0; dense *= shape[axis--]) {
    if (shape[axis] == 1 || given.strides[axis] == dense) continue;
    reject("{} must be dense and row-major, but its axis {} has the stride {} and not {}",
           wanted.role, axis, given.strides[axis], dense);
  }
}

}  // namespace

bool is_on(const DLDevice& wanted, const DLDevice& given) {
  const int kind = kind_of(given);
  if (wanted.device_type == kDLCUDA)
    return kind == kCudaManaged || (kind == kDLCUDA && given.device_id == wanted.device_id);
  return kind == wanted.device_type || (wanted.device_type == kDLCPU && kind == kDLCUDAHost);
}

DLDataType dlpack_type(Element element) {
  const auto bits = static_cast<uint8_t>(8 * element_bytes(element));
  if (element == Element::bf16) return {kDLBfloat, bits, 1};
  if (element == Element::boolean) return {kBoolCode, bits, 1};
  if (is_float(element)) return {kDLFloat, bits, 1};
  if (element == Element::u8 || element == Element::b1) return {kDLUInt, bits, 1};
  return {kDLInt, bits, 1};
}

Shape shape_of(const char* role, const DLTensor& given) {
  const std::span<const int64_t> shape = valid_shape(role, given);
  return {shape.begin(), shape.end()};
}

void* address_of(const hone_tensor& wanted, const DLTensor& given, bool is_custom) {
  if (!is_on(wanted.device, given.device)) {
    reject("{} is on {}, but the kernel is on {}", wanted.role, device_text(given.device),
           device_text(wanted.device));
  }
  if (std::memcmp(&given.dtype, &wanted.dtype, sizeof(DLDataType)) != 0)
    reject("{} is {}, but must be {}", wanted.role, type_text(given.dtype),
           type_text(wanted.dtype));
  check_layout(wanted, given, is_custom);
  if (std::count(wanted.shape, wanted.shape + wanted.ndim, 0) > 0) return nullptr;
  if (given.data == nullptr) reject("{} has no data", wanted.role);
  if (wanted.device.device_type == kDLOpenCL) {
    if (given.byte_offset != 0) reject("{} has a byte_offset; give a sub-buffer", wanted.role);
    return given.data;
  }
  void* address = static_cast<char*>(given.data) + given.byte_offset;
  if (reinterpret_cast<uintptr_t>(address) % (wanted.dtype.bits / 8) != 0)
    reject("{} is not aligned to its elements", wanted.role);
  if (is_custom && reinterpret_cast<uintptr_t>(address) % custom::kAlignment != 0)
    reject("{} must be aligned to {} bytes", wanted.role, custom::kAlignment);
  return address;
}

}  // namespace hone
