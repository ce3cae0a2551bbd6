// A gather's kernel is safe with any index, but a model's run must fail on one that is out of
// range. This header stands alone, because compiled models get a copy.
#pragma once

#include <cstdint>

namespace hone_compiled {

struct IndexCheck {
  int64_t limit = 0;  // With 0 there is nothing to check.
  int64_t count = 0;
  bool is_wide = false;
  // If not negative, these slots of formulas.h have the numbers of a call.
  int limit_slot = -1;
  int count_slot = -1;

  int64_t bytes() const { return count * (is_wide ? 8 : 4); }
  bool passes(const void* indices, const int64_t* slots) const {
    const int64_t end = limit_slot >= 0 ? slots[limit_slot] : limit;
    for (int64_t i = 0; i < (count_slot >= 0 ? slots[count_slot] : count); ++i) {
      const int64_t index = is_wide ? static_cast<const int64_t*>(indices)[i]
                                    : static_cast<const int32_t*>(indices)[i];
      if (index < -end || index >= end) return false;
    }
    return true;
  }
};

}  // namespace hone_compiled
