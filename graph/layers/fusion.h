// Takes the nodes round a convolution or a product into its layer, as far as its workload can do
// their work and no other node reads a value in between.
#pragma once

#include <set>

#include "graph/layers/draft.h"

namespace hone::graph {

// `taken` has the nodes of other layers.
void fuse(Draft& draft, Layout layout, const std::set<const Node*>& taken);

}  // namespace hone::graph
