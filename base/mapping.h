// Owns memory that came from mmap.
#pragma once

#include <cstddef>
#include <memory>

namespace hone {

struct Unmap {
  size_t bytes = 0;
  void operator()(std::byte* mapping) const;
};
using Mapping = std::unique_ptr<std::byte, Unmap>;

}  // namespace hone
