// Writes a whole graph as terms: with its layers, for a plan, or node by node, as its definition.
#pragma once

#include "graph/ranges/samples.h"
#include "graph/term.h"

namespace hone::graph {

// This is one of a model's inputs or outputs.
struct Port {
  std::string name;
  Tensor tensor;
  std::vector<int> slots;  // If the model has ranges, these formulas give its shape.
};

// Rejects a graph that cannot run, naming every operator that stands in the way.
void require_runnable(const Graph& graph);

struct Lowered {
  std::shared_ptr<const Graph> graph;  // The constants' data lives in this.
  std::unique_ptr<Terms> terms = std::make_unique<Terms>();
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<Term> results;  // There is one for each output.
  // With ranges, the above are at the largest sizes, and `others` at the other samples.
  std::shared_ptr<const Samples> samples;
  std::vector<std::shared_ptr<const Lowered>> others;

  SizeRanges dims() const { return samples ? samples->dims() : SizeRanges(); }
  std::shared_ptr<const Graph> graph_at(const Shape& sizes) const {
    return samples ? samples->graph_at(sizes) : graph;
  }
  // Gives its inputs or its outputs at these sizes.
  std::vector<Port> at(std::vector<Port> ports, const Shape& sizes) const;
  // Tells the sizes from a shape for each input, and rejects one that is outside its range.
  Shape sizes_for(const std::vector<Shape>& shapes) const;
};

// Each convolution or product takes in the nodes round it. Rejects a graph that cannot run.
std::shared_ptr<const Lowered> lower(std::shared_ptr<const Graph> graph);
// Does the same for a model that may have ranges.
std::shared_ptr<const Lowered> lower(const SizeRanges& dims, const GraphAt& graph_at);

// Computes the plain graph: each node by its definition in float64, with nothing fused. The graph
// can run.
std::vector<Values> plain_outputs(const Graph& graph, const std::vector<Values>& inputs);

}  // namespace hone::graph
