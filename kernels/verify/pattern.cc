#include "kernels/verify/pattern.h"

#include <algorithm>
#include <cstring>
#include <random>

namespace hone {
namespace {

// A prime, so that runs do not keep step with a tensor's rows.
constexpr int64_t kRunElements = 4093;

// The spare bits of b1 tensors hold this, so that a kernel which counts them is caught.
constexpr std::byte kSpareBits{0xff};

// Along the bit axis, the last byte of each line may have spare bits.
void set_spare_bits(const Tensor& tensor, Bytes& bytes) {
  const int64_t used = tensor.shape[tensor.bit_axis] % 8;
  if (used == 0) return;
  int64_t inner = 1;
  for (size_t axis = tensor.bit_axis + 1; axis < tensor.shape.size(); ++axis)
    inner *= tensor.shape[axis];
  const int64_t line = tensor.stored_shape()[tensor.bit_axis] * inner;
  for (int64_t end = line; end <= std::ssize(bytes); end += line) {
    for (int64_t at = end - inner; at < end; ++at) bytes[at] |= kSpareBits << used;
  }
}

}  // namespace

// Calls visit(offset, run) for each part of the tensor, in order.
template <class Visit>
void Pattern::for_each_run(Visit visit) const {
  if (std::ssize(pool_) == size_) return visit(0, pool_);
  const int64_t run = kRunElements * unit_;
  const auto starts = static_cast<uint64_t>((std::ssize(pool_) - run) / unit_);
  std::minstd_rand random(size_);
  for (int64_t at = 0; at < size_; at += run)
    visit(at, std::span(pool_).subspan(random() % starts * unit_, std::min(run, size_ - at)));
}

Pattern::Pattern(const Tensor& tensor, const Values& pool)
    : size_(tensor.bytes()), unit_(element_bytes(tensor.element)) {
  if (std::ssize(pool) == tensor.elements()) {
    pool_ = encode(tensor, pool, kSpareBits);
    return;
  }
  pool_ = encode({tensor.role, tensor.element, {std::ssize(pool)}}, pool);
  if (tensor.element != Element::b1) return;
  Bytes bytes(size_);
  copy_to(bytes);
  set_spare_bits(tensor, bytes);
  pool_ = std::move(bytes);
}

void Pattern::copy_to(std::span<std::byte> bytes) const {
  for_each_run([&](int64_t at, std::span<const std::byte> run) {
    std::memcpy(&bytes[at], run.data(), run.size());
  });
}

bool Pattern::matches(const View& bytes) const {
  bool same = true;
  for_each_run([&](int64_t at, std::span<const std::byte> run) {
    same = same && std::memcmp(&bytes[at], run.data(), run.size()) == 0;
  });
  return same;
}

View Pattern::whole() const {
  if (std::ssize(pool_) == size_) return View(pool_);
  Bytes bytes(size_);
  copy_to(bytes);
  return View::owning(std::move(bytes));
}

}  // namespace hone
