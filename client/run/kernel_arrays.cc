#include "client/run/kernel_arrays.h"

#include <algorithm>

#include "base/spelling.h"
#include "client/import/kernel_data.h"
#include "client/import/npz.h"
#include "kernels/custom/fills.h"

namespace hone {
namespace {

using custom::Argument;

std::map<std::string, Array> read_named_arrays(const std::vector<Argument>& arguments,
                                               const Path& path) {
  size_t limit = 1 << 20;  // This is room for the headers.
  std::vector<std::string_view> names;
  for (const Argument& argument : arguments) {
    limit += 8 * argument.count;
    if (argument.is_array()) names.push_back(argument.name);
  }
  std::map<std::string, Array> arrays = parse_npz(read_file(path, limit), path.string(), limit);
  for (const auto& [name, array] : arrays) {
    if (std::ranges::count(names, name) > 0) continue;
    if (std::ranges::count(arguments, name, &Argument::name) > 0)
      reject("{} has {}, which is no array; only the T1 file gives its value", path.string(), name);
    reject("{} has '{}', which is no argument of the kernel; {}", path.string(), printable(name),
           suggestion(name, names));
  }
  return arrays;
}

Bytes bytes_for(const Argument& argument, const Array& array, const Path& path) {
  const std::string place = fmt::format("{} in {}", argument.name, path.string());
  if (std::ssize(array.values) != argument.count) {
    reject("{} has {} numbers, but the kernel takes {} at this size; --size chooses another", place,
           array.values.size(), argument.count);
  }
  const std::string text = bytes_as(argument.type, array, place);
  const std::span<const std::byte> bytes = std::as_bytes(std::span(text));
  return {bytes.begin(), bytes.end()};
}

// Test data must not stand in for an input that was forgotten, but a sum may start from its
// constant.
bool may_be_left_out(const Argument& argument) {
  return argument.access == custom::Access::write ||
         (argument.access == custom::Access::update &&
          argument.fill.type == custom::FillType::constant);
}

}  // namespace

KernelArrays::KernelArrays(Workload workload, const Path& inputs) : workload_(std::move(workload)) {
  const custom::Definition& definition = custom::definition_of(workload_);
  std::map<std::string, Array> given;
  if (!inputs.empty()) given = read_named_arrays(definition.arguments, inputs);
  for (const Argument& argument : definition.arguments) {
    if (!argument.is_array()) continue;
    if (const auto array = given.find(argument.name); array != given.end()) {
      inputs_[argument.role] = bytes_for(argument, array->second, inputs);
      shapes_[argument.name] = array->second.shape;
      continue;
    }
    if (!inputs.empty() && !may_be_left_out(argument))
      reject("{} lacks {}, which the kernel reads", inputs.string(), argument.name);
    inputs_[argument.role] = custom::filled(definition, argument, argument.fill);
    shapes_[argument.name] = {argument.count};
    if (argument.access != custom::Access::write) defaulted_.push_back(argument.name);
  }
}

std::map<std::string, Shape> KernelArrays::outputs() const {
  std::map<std::string, Shape> written;
  for (const Argument& argument : custom::definition_of(workload_).arguments) {
    if (argument.access != custom::Access::read) written[argument.name] = shapes_.at(argument.name);
  }
  return written;
}

std::string KernelArrays::to_npz(const TensorBytes& results) const {
  std::map<std::string, std::string> files;
  for (const Argument& argument : custom::definition_of(workload_).arguments) {
    if (argument.access == custom::Access::read) continue;
    files[argument.name] =
        to_npy(name_of(argument.type), shapes_.at(argument.name), results.at(argument.role));
  }
  return hone::to_npz(files);
}

}  // namespace hone
