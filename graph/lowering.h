// Writes a whole graph as terms: with its layers, for a plan, or node by node, as its definition.
#pragma once

#include "graph/graph.h"
#include "graph/term.h"

namespace hone::graph {

// This is one of a model's inputs or outputs.
struct Port {
  std::string name;
  Tensor tensor;
};

// Rejects a graph that cannot run, naming every operator that stands in the way.
void require_runnable(const Graph& graph);

struct Lowered {
  std::shared_ptr<const Graph> graph;  // The constants' data lives in this.
  std::unique_ptr<Terms> terms = std::make_unique<Terms>();
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<Term> results;  // There is one for each output.
};

// Each convolution or product takes in the nodes round it. Rejects a graph that cannot run.
std::shared_ptr<const Lowered> lower(std::shared_ptr<const Graph> graph);

// Computes the plain graph: each node by its definition in float64, with nothing fused. The graph
// can run.
std::vector<Values> plain_outputs(const Graph& graph, const std::vector<Values>& inputs);

}  // namespace hone::graph
