#include "kernels/custom/coverage.h"

#include <algorithm>

#include "kernels/custom/fills.h"

namespace hone::custom {

Bytes inverted(Bytes start) {
  for (std::byte& byte : start) byte = ~byte;
  return start;
}

Mask unwritten(const Argument& argument, const Bytes& start, const Bytes& result,
               const Bytes& result_from_inverted) {
  Mask mask(argument.count, true);
  for (size_t i = 0; i < start.size(); ++i) {
    if (result[i] != start[i] || result_from_inverted[i] != ~start[i])
      mask[i / argument.type.bytes] = false;
  }
  return mask;
}

Mask may_stay(const Argument& argument, const Bytes& start, const Bytes& expected,
              const Mask& unwritten) {
  const bool is_record = argument.type.kind != NumberType::Kind::real && argument.lanes > 1;
  Mask mask(argument.count);
  for (int64_t first = 0; first < argument.count; first += argument.lanes) {
    const auto element = unwritten.begin() + first;
    const bool may_be_padding =
        is_record && std::count(element, element + argument.lanes, false) > 0;
    for (int64_t i = first; i < first + argument.lanes; ++i) {
      const uint64_t filler = bits_at(start, argument.type, i);
      mask[i] = may_be_padding || (filler != 0 && filler == bits_at(expected, argument.type, i));
    }
  }
  return mask;
}

}  // namespace hone::custom
