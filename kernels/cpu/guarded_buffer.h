// Memory that notices a kernel straying outside it:
//
//   | unmapped page | poison | the buffer | poison | unmapped page |
//
// A near write changes the poison, a near read puts NaN in the result, and anything further faults.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/mapping.h"
#include "kernels/runtime/tensors.h"

namespace hone::cpu {

class GuardedBuffer {
 public:
  // Starts out aligned and poisoned. Throws std::bad_alloc.
  explicit GuardedBuffer(int64_t bytes, int64_t alignment = 4);

  // Moves the buffer and poisons it, guards and all.
  void reset(Placement placement);
  // Gives its pages back, until the next reset.
  void release();
  bool guards_are_intact() const;

  std::byte* data() const { return data_; }
  void* address() const { return data_; }
  size_t size() const { return size_; }
  std::span<std::byte> bytes() const { return {data_, size_}; }

 private:
  size_t size_;
  int64_t alignment_;  // The least.
  Mapping mapping_;
  std::byte* begin_ = nullptr;  // The accessible pages begin here.
  std::byte* end_ = nullptr;
  std::byte* data_ = nullptr;
};

}  // namespace hone::cpu
