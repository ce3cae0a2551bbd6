#include "kernels/runtime/tensors.h"

#include <algorithm>

namespace hone {

void Tensors::fill(const TensorBytes& inputs, Placement placement) {
  fill(
      [&](Role role, std::span<std::byte> bytes) {
        std::copy_n(inputs.at(role).begin(), bytes.size(), bytes.begin());
      },
      placement);
}

void Tensors::fill(const Source& source, Placement placement) {
  for (const Tensor& tensor : tensors_) {
    reset(tensor.role, placement);
    if (tensor.use != Use::output || is_argument(tensor.role)) {
      edit(tensor.role, false, [&](std::span<std::byte> bytes) { source(tensor.role, bytes); });
    } else if (placement == Placement::at_the_end) {
      // Any byte is a valid int8. One that stays unwritten differs between this run and the others.
      edit(tensor.role, false,
           [](std::span<std::byte> bytes) { std::memset(bytes.data(), 0xff, bytes.size()); });
    }
  }
}

void Tensors::edit(Role role, bool keeps, const Editor& editor) {
  Bytes bytes =
      keeps ? read(role) : Bytes(std::ranges::find(tensors_, role, &Tensor::role)->bytes());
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
