#include "kernels/runtime/executable.h"

#include <algorithm>

namespace hone {
namespace {

hone_launch::Argument argument_at(const Program& program, const Launch& launch, size_t position) {
  if (const Literal* literal = launch.literal_at(position))
    return {literal->is_local ? hone_launch::kLocalMemory : hone_launch::kNumber, literal->bytes,
            literal->bits};
  if (launch.arguments[position].empty()) return {};
  const auto buffer = std::ranges::find(program.buffers, launch.arguments[position], &Buffer::name);
  const bool is_image = launch.ends_in_image && position + 1 == launch.arguments.size();
  return {static_cast<int>(buffer - program.buffers.begin()), sizeof(void*), buffer->stride,
          is_image ? static_cast<size_t>(buffer->bytes / hone_launch::kTexelBytes) : 0};
}

hone_launch::TensorMap table_entry(const TensorMap& map, const Launch& launch) {
  const size_t rank = map.sizes.size();
  const bool has_windows = !map.steps.empty();
  const size_t image_axes = has_windows ? rank - 2 : 0;
  if (rank < 3 || rank > hone_launch::kMostTensorAxes || map.strides.size() != rank - 1 ||
      map.box.size() != (has_windows ? 2 : rank) || map.steps.size() != image_axes ||
      map.lower.size() != image_axes || map.upper.size() != image_axes || map.position < 0 ||
      map.position >= std::ssize(launch.arguments))
    fail("{} has a malformed tensor map", launch.entry);
  hone_launch::TensorMap entry{static_cast<int>(map.position), map.offset, map.rounds_to_tf32,
                               has_windows, static_cast<unsigned>(rank)};
  std::ranges::copy(map.sizes, entry.sizes);
  std::ranges::copy(map.strides, entry.strides);
  std::ranges::copy(map.box, entry.box);
  std::ranges::fill(entry.steps, 1);
  std::ranges::copy(map.steps, entry.steps + 1);
  std::ranges::copy(map.lower, entry.lower);
  std::ranges::copy(map.upper, entry.upper);
  return entry;
}

hone_launch::Step step_of(const Program& program, const Launch& launch, const char* entry) {
  if (launch.arguments.size() > hone_launch::kMostArguments ||
      launch.tensor_maps.size() > hone_launch::kMostTensorMaps)
    fail("{} has too many arguments", entry);
  const auto is_empty = [](int64_t size) { return size < 1; };
  if (launch.grid.size() > hone_launch::kAxes || launch.group.size() != launch.grid.size() ||
      std::ranges::any_of(launch.grid, is_empty) || std::ranges::any_of(launch.group, is_empty) ||
      (launch.grid.empty() && !is_host(program.backend)))
    fail("{} needs a grid of one to three axes", entry);
  hone_launch::Step step{entry,
                         {1, 1, 1},
                         {1, 1, 1},
                         static_cast<size_t>(launch.slice),
                         static_cast<unsigned>(launch.shared_bytes),
                         static_cast<int>(launch.arguments.size())};
  std::ranges::copy(launch.grid, step.grid);
  std::ranges::copy(launch.group, step.group);
  for (size_t i = 0; i < launch.arguments.size(); ++i)
    step.arguments[i] = argument_at(program, launch, i);
  for (const TensorMap& map : launch.tensor_maps)
    step.maps[step.map_count++] = table_entry(map, launch);
  return step;
}

}  // namespace

LaunchTable::LaunchTable(const Program& program) : pack_steps_(program.pack.size()) {
  if (program.buffers.size() > Addresses::kCapacity) fail("the Program has too many buffers");
  for (const Buffer& buffer : program.buffers) roles_.push_back(buffer.role);
  entries_.reserve(program.pack.size() + program.run.size());
  for (const std::vector<Launch>* launches : {&program.pack, &program.run}) {
    for (const Launch& launch : *launches)
      steps_.push_back(step_of(program, launch, entries_.emplace_back(launch.entry).c_str()));
  }
  if (std::ranges::count(program.buffers, 0, &Buffer::stride) == std::ssize(program.buffers))
    return;
  const auto sizes = std::ranges::find(roles_, Role::sizes);
  if (sizes == roles_.end()) fail("the Program has strides, but no sizes");
  for (size_t i = pack_steps_; i < steps_.size(); ++i)
    steps_[i].repeats = static_cast<int>(sizes - roles_.begin());
}

LaunchTable::Buffers LaunchTable::buffers(const Addresses& addresses) const {
  Buffers buffers;
  for (size_t i = 0; i < roles_.size(); ++i) buffers[i] = addresses[roles_[i]];
  return buffers;
}

void require_fitting_buffers(const Program& program, const std::vector<Tensor>& tensors) {
  for (const Buffer& buffer : program.buffers) {
    if (is_of_program(buffer.role)) continue;
    const auto tensor = std::ranges::find(tensors, buffer.role, &Tensor::role);
    if (tensor == tensors.end() || tensor->span_bytes() != buffer.bytes)
      fail("the Program's buffer {} does not fit its workload", buffer.name);
  }
}

}  // namespace hone
