// A model whose sizes are ranges, as its graphs at a few samples of them.
//
// Exporters compute shapes with ordinary operators, which fold once the sizes are numbers. So Hone
// reads the model at each sample, and finds a formula for every number that differs. A model that
// is not the same at all of them, but for such numbers, is refused.
#pragma once

#include "graph/graph.h"
#include "graph/ranges/formulas.h"

namespace hone::graph {

using GraphAt = std::function<std::shared_ptr<const Graph>(const Shape& sizes)>;

constexpr size_t kMostRanges = 4;

struct Samples {
  // Rejects a model whose shapes do not follow its formulas at the low ends too.
  Samples(const SizeRanges& dims, GraphAt reader);

  const SizeRanges& dims() const { return formulas.dims(); }

  GraphAt graph_at;
  // The first is at the largest sizes. No size is 1, since an axis of one element may vanish.
  std::vector<std::shared_ptr<const Graph>> graphs;
  Formulas formulas;
  // A float is computed from the sizes, and so may have gone into any constant.
  bool has_varying_floats = false;
};

// Gives the workload with ranges that is each of these at its sample, and adds to `slots` the
// formula of each range. Throws, with the reason, if there is none.
Workload ranged_workload(const std::vector<Workload>& workloads, Formulas& formulas,
                         std::vector<int>& slots);

}  // namespace hone::graph
