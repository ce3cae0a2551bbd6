#include "kernels/runtime/tensors.h"

#include <algorithm>

#include "schema/strides.h"

namespace hone {

void Tensors::fill(const TensorBytes& inputs, Placement placement) {
  fill_each(
      [&](Role role) {
        edit(role, false, [&](std::span<std::byte> bytes) {
          std::copy_n(inputs.at(role).begin(), bytes.size(), bytes.begin());
        });
      },
      placement);
}

void Tensors::fill_each(const std::function<void(Role)>& put, Placement placement) {
  for (const Tensor& tensor : tensors_) {
    reset(tensor.role, placement);
    if (tensor.role == Role::output && !tensor.strides.empty())
      poisoned_output_ = read_memory(tensor.role);
    if (tensor.use != Use::output || is_argument(tensor.role)) {
      put(tensor.role);
    } else if (placement == Placement::at_the_end) {
      // Any byte is a valid int8. One that stays unwritten differs between this run and the others.
      edit(tensor.role, false,
           [](std::span<std::byte> bytes) { std::memset(bytes.data(), 0xff, bytes.size()); });
    }
  }
}

const Tensor& Tensors::tensor(Role role) const {
  return *std::ranges::find(tensors_, role, &Tensor::role);
}

std::span<std::byte> Tensors::in_place(Role role) const {
  std::byte* memory = host_memory(role);
  if (memory == nullptr || !tensor(role).strides.empty()) return {};
  return {memory, static_cast<size_t>(tensor(role).bytes())};
}

void Tensors::write(Role role, const Bytes& bytes) {
  if (tensor(role).strides.empty()) return write_memory(role, bytes);
  Bytes memory = read_memory(role);
  scatter(tensor(role), bytes.data(), memory.data());
  write_memory(role, memory);
}

Bytes Tensors::read(Role role) const {
  Bytes memory = read_memory(role);
  if (tensor(role).strides.empty()) return memory;
  return gather(tensor(role), memory.data());
}

bool Tensors::has_spoilt_gaps() const {
  if (poisoned_output_.empty()) return false;
  const Bytes memory = read_memory(Role::output);
  Bytes expected = poisoned_output_;
  scatter(tensor(Role::output), gather(tensor(Role::output), memory.data()).data(),
          expected.data());
  return expected != memory;
}

View Tensors::view(Role role) const {
  const std::span<std::byte> bytes = in_place(role);
  return bytes.empty() ? View::owning(read(role)) : View(bytes);
}

void Tensors::edit(Role role, bool keeps, const Editor& editor) {
  if (const std::span<std::byte> bytes = in_place(role); !bytes.empty()) return editor(bytes);
  Bytes bytes = keeps ? read(role) : Bytes(tensor(role).bytes());
  editor(bytes);
  write(role, bytes);
}

TensorViews Tensors::result_views() const {
  TensorViews results;
  for (const Tensor& tensor : tensors_) {
    if (tensor.use == Use::output) results[tensor.role] = view(tensor.role);
  }
  return results;
}

TensorBytes Tensors::results() const {
  TensorBytes results;
  for (const Tensor& tensor : tensors_) {
    if (tensor.use == Use::output) results[tensor.role] = read(tensor.role);
  }
  return results;
}

}  // namespace hone
