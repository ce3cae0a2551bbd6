#include "base/mapping.h"

#include <sys/mman.h>

namespace hone {

void Unmap::operator()(std::byte* mapping) const { munmap(mapping, bytes); }

}  // namespace hone
