#include "client/libhone/signature.h"

#include <algorithm>

#include "client/libhone/dlpack.h"
#include "kernels/runtime/backend.h"
#include "schema/custom/definition.h"

namespace hone {
namespace {

DLDataType type_of(const custom::NumberType& type) {
  // These are in the order of Kind.
  constexpr std::array<uint8_t, 3> kCodes = {kDLInt, kDLUInt, kDLFloat};
  return {kCodes.at(static_cast<size_t>(type.kind)), static_cast<uint8_t>(8 * type.bytes), 1};
}

}  // namespace

Signature::Signature(const Workload& workload, const Device& device)
    : workload_(workload),
      device_(device),
      size_reader_(workload),
      device_type_(static_cast<DLDeviceType>(backend_of(device.backend).dlpack_device_type())) {
  const DLDevice place{device_type_, is_host(device.backend) ? 0 : device.number};
  // The descriptions point into the parameters, which so must not move.
  for (std::vector<Parameter>& list : parameters_) list.reserve(Addresses::kCapacity);
  for (const Tensor& each : tensors_of(workload)) {
    const hone_use use = each.use == Use::constant ? HONE_CONSTANT
                         : each.use == Use::input  ? HONE_INPUT
                                                   : HONE_OUTPUT;
    Parameter& added = parameters_[use].emplace_back(Parameter{
        each.role, each.stored_shape(), each.strides, each.span_bytes(), {.device = place}});
    if (is_argument(each.role)) {
      const custom::Argument& argument =
          custom::definition_of(workload_).arguments[position_of(each.role)];
      added.shape = {argument.count};
      added.description = {argument.name.c_str(), place, type_of(argument.type), 1,
                           added.shape.data()};
      continue;
    }
    added.description = {
        added.role.c_str(),        place,
        dlpack_type(each.element), static_cast<int32_t>(added.shape.size()),
        added.shape.data(),        added.strides.empty() ? nullptr : added.strides.data()};
  }
}

const hone_tensor* Signature::tensor(hone_use use, size_t index) const {
  const bool exists =
      static_cast<size_t>(use) < parameters_.size() && index < parameters_[use].size();
  return exists ? &parameters_[use][index].description : nullptr;
}

void Signature::require_count(hone_use use, size_t count) const {
  const std::vector<Parameter>& wanted = parameters_[use];
  if (count == wanted.size()) return;
  std::vector<std::string> roles(wanted.size());
  std::ranges::transform(wanted, roles.begin(), [](auto& each) { return each.description.role; });
  reject("the kernel's {} are [{}], but {} were given",
         words("constants", "inputs", "outputs")[use], join(roles, ", "), count);
}

Shape Signature::sizes_for(std::span<const DLTensor> inputs) const {
  require_count(HONE_INPUT, inputs.size());
  const std::vector<Parameter>& wanted = parameters_[HONE_INPUT];
  return size_reader_.sizes([&](Role role) {
    return shape_of(role.c_str(),
                    inputs[std::ranges::find(wanted, role, &Parameter::role) - wanted.begin()]);
  });
}

// A batch of one keeps its axis.
Shape Signature::output_shape(std::span<const DLTensor> inputs, size_t index) const {
  if (index >= parameters_[HONE_OUTPUT].size()) reject("the kernel has no output {}", index);
  const Parameter& largest = parameters_[HONE_OUTPUT][index];
  if (!has_ranges()) return largest.shape;
  Shape shape = tensor_of(at_sizes(workload_, sizes_for(inputs)), largest.role).stored_shape();
  shape.insert(shape.begin(), largest.shape.size() - shape.size(), 1);
  return shape;
}

void Signature::bind(hone_use use, std::span<const DLTensor> given, Addresses& addresses) const {
  const std::vector<Parameter>& wanted = parameters_[use];
  require_count(use, given.size());
  for (size_t i = 0; i < given.size(); ++i)
    addresses.set(wanted[i].role,
                  address_of(wanted[i].description, given[i], is_argument(wanted[i].role)));
}

Addresses Signature::constants(std::span<const DLTensor> given) const {
  Addresses addresses;
  bind(HONE_CONSTANT, given, addresses);
  return addresses;
}

Addresses Signature::arguments(std::span<const DLTensor> inputs, std::span<const DLTensor> outputs,
                               Shape& sizes) const {
  Addresses addresses;
  if (has_ranges()) {
    sizes = sizes_for(inputs);
    addresses = Signature(at_sizes(workload_, sizes), device_).arguments(inputs, outputs, sizes);
    addresses.set(Role::sizes, sizes.data());
    return addresses;
  }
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
