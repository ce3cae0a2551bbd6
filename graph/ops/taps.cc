#include "graph/ops/taps.h"

#include <algorithm>

#include "graph/evaluate.h"

namespace hone::graph {

Term weighted_along(Term x, size_t axis, int64_t count, int64_t most,
                    const std::function<std::vector<Tap>(int64_t)>& taps_of) {
  const int64_t last = std::max<int64_t>(x->shape[axis] - 1, 0);
  const auto table = [&](Type type, bool of_weights) {
    return x->terms->constant(type, {count, most}, [=] {
      Values values(count * most);
      for (int64_t place = 0; place < count; ++place) {
        int64_t at = place * most;
        for (const auto& [index, weight] : taps_of(place)) {
          values.at(at++) = of_weights ? cast_number(Type::f64, type, weight)
                                       : static_cast<double>(std::clamp<int64_t>(index, 0, last));
        }
      }
      return values;
    });
  };
  return gather(x, axis, table(Type::s32, false), table(x->type, true));
}

}  // namespace hone::graph
