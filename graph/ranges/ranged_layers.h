// The layers of a model whose sizes are ranges.
#pragma once

#include "graph/layers/layers.h"
#include "graph/ranges/samples.h"

namespace hone::graph {

// They are those at the largest sizes, with their workloads' ranges. One whose other sizes change
// too is left untuned.
Layers find_layers(Samples samples, const LayerForm& form);

}  // namespace hone::graph
