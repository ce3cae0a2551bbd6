#include "client/libhone/signature.h"

#include <algorithm>
#include <cstring>

#include "kernels/runtime/backend.h"
#include "schema/custom/definition.h"

namespace hone {
namespace {

constexpr int kMostAxes = 64;
// Later than the oldest DLPack header that builds this.
constexpr int kCudaManaged = 13;

DLDataType type_of(Element element) {
  const auto bits = static_cast<uint8_t>(8 * element_bytes(element));
  if (element == Element::bf16) return {kDLBfloat, bits, 1};
  if (is_float(element)) return {kDLFloat, bits, 1};
  if (element == Element::u8 || element == Element::b1) return {kDLUInt, bits, 1};
  return {kDLInt, bits, 1};
}

DLDataType type_of(const custom::NumberType& type) {
  // These are in the order of Kind.
  constexpr std::array<uint8_t, 3> kCodes = {kDLInt, kDLUInt, kDLFloat};
  return {kCodes.at(static_cast<size_t>(type.kind)), static_cast<uint8_t>(8 * type.bytes), 1};
}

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

bool is_on(const DLDevice& wanted, const DLDevice& given) {
  const int kind = kind_of(given);
  if (wanted.device_type == kDLCUDA)
    return kind == kCudaManaged || (kind == kDLCUDA && given.device_id == wanted.device_id);
  return kind == wanted.device_type || (wanted.device_type == kDLCPU && kind == kDLCUDAHost);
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

// A custom kernel's arrays have only a number of elements.
void check_layout(const hone_tensor& wanted, const DLTensor& given, bool is_custom) {
  if (given.ndim < 0 || given.ndim > kMostAxes || (given.ndim > 0 && given.shape == nullptr))
    reject("{} has no valid shape", wanted.role);
  const std::span<const int64_t> shape(given.shape, given.ndim);
  const std::span<const int64_t> due(wanted.shape, wanted.ndim);
  if (is_custom ? !has_elements(shape, due[0])
                : !std::ranges::equal(without_leading_ones(shape), without_leading_ones(due))) {
    reject("{} has the shape {}, but must be {}", wanted.role,
           shape_text({shape.begin(), shape.end()}), shape_text({due.begin(), due.end()}));
  }
  int64_t dense = 1;
  for (int axis = given.ndim - 1; given.strides != nullptr && axis >= 0; dense *= shape[axis--]) {
    if (shape[axis] == 1 || given.strides[axis] == dense) continue;
    reject("{} must be dense and row-major, but its axis {} has the stride {} and not {}",
           wanted.role, axis, given.strides[axis], dense);
  }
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

}  // namespace

Signature::Signature(const Workload& workload, const Device& device)
    : workload_(workload),
      device_type_(static_cast<DLDeviceType>(backend_of(device.backend).dlpack_device_type())) {
  const DLDevice place{device_type_, is_host(device.backend) ? 0 : device.number};
  // The descriptions point into the parameters, which so must not move.
  for (std::vector<Parameter>& list : parameters_) list.reserve(Addresses::kCapacity);
  for (const Tensor& each : tensors_of(workload)) {
    const hone_use use = each.use == Use::constant ? HONE_CONSTANT
                         : each.use == Use::input  ? HONE_INPUT
                                                   : HONE_OUTPUT;
    Parameter& added = parameters_[use].emplace_back(
        Parameter{each.role, each.stored_shape(), each.bytes(), {.device = place}});
    if (is_argument(each.role)) {
      const custom::Argument& argument =
          custom::definition_of(workload_).arguments[position_of(each.role)];
      added.shape = {argument.count};
      added.description = {argument.name.c_str(), place, type_of(argument.type), 1,
                           added.shape.data()};
      continue;
    }
    added.description = {added.role.c_str(), place, type_of(each.element),
                         static_cast<int32_t>(added.shape.size()), added.shape.data()};
  }
}

const hone_tensor* Signature::tensor(hone_use use, size_t index) const {
  const bool exists =
      static_cast<size_t>(use) < parameters_.size() && index < parameters_[use].size();
  return exists ? &parameters_[use][index].description : nullptr;
}

void Signature::bind(hone_use use, std::span<const DLTensor> given, Addresses& addresses) const {
  const std::vector<Parameter>& wanted = parameters_[use];
  if (given.size() != wanted.size()) {
    std::vector<std::string> roles(wanted.size());
    std::ranges::transform(wanted, roles.begin(), [](auto& each) { return each.description.role; });
    reject("the kernel's {} are [{}], but {} were given",
           words("constants", "inputs", "outputs")[use], join(roles, ", "), given.size());
  }
  for (size_t i = 0; i < given.size(); ++i)
    addresses.set(wanted[i].role,
                  address_of(wanted[i].description, given[i], is_argument(wanted[i].role)));
}

Addresses Signature::constants(std::span<const DLTensor> given) const {
  Addresses addresses;
  bind(HONE_CONSTANT, given, addresses);
  return addresses;
}

Addresses Signature::arguments(std::span<const DLTensor> inputs,
                               std::span<const DLTensor> outputs) const {
  Addresses addresses;
  bind(HONE_INPUT, inputs, addresses);
  bind(HONE_OUTPUT, outputs, addresses);
  const auto starts_within = [&](const Parameter& a, const Parameter& b) {
    const uintptr_t offset = reinterpret_cast<uintptr_t>(addresses[a.role]) -
                             reinterpret_cast<uintptr_t>(addresses[b.role]);
    return offset < static_cast<uintptr_t>(device_type_ == kDLOpenCL ? 1 : b.bytes);
  };
  for (const Parameter& output : parameters_[HONE_OUTPUT]) {
    for (const hone_use use : {HONE_INPUT, HONE_OUTPUT}) {
      for (const Parameter& other : parameters_[use]) {
        if (&other != &output && (starts_within(other, output) || starts_within(output, other)))
          reject("{} overlaps {}", output.description.role, other.description.role);
      }
    }
  }
  return addresses;
}

}  // namespace hone
