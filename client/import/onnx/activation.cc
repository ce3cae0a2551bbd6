#include "client/import/onnx/activation.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "client/import/onnx/elementwise.h"
#include "kernels/reference.h"

namespace hone::graph {
namespace {

constexpr size_t kMostNodes = 8;
// Of a float32 constant such as the root of 2. The tanh form of GELU is a hundred times further
// off.
constexpr double kTolerance = 1e-6;

// Between and beyond all the corners. The last tell a ReLU from a clip at any bound that matters.
const Values& samples() {
  static const Values all = {-1e30, -1e4, -20, -6.5, -3.1, -2.9, -1.7, -0.6, -0.01, 0.01,
                             0.4,   1.1,  2.2, 2.9,  3.1,  5.99, 6.01, 20,   1e4,   1e30};
  return all;
}

using Results = std::map<const Value*, Values>;

// Empty unless the node reads only results and scalars.
std::optional<Values> results_of(const Node& node, const Value& start, const Results& results) {
  const Elementwise function = elementwise(node);
  if (!function || node.output().shape != start.shape || node.output().type != start.type)
    return std::nullopt;
  Values own(samples().size());
  for (size_t i = 0; i < own.size(); ++i) {
    Values elements;
    for (const Value* input : node.inputs) {
      const std::optional<double> scalar = input == nullptr ? NAN : input->scalar();
      if (!scalar && !results.contains(input)) return std::nullopt;
      elements.push_back(scalar ? *scalar : results.at(input)[i]);
    }
    own[i] = function(elements);
  }
  return own;
}

Activation activation_with(const Values& results) {
  for (size_t number = 1; number < names_of(Activation{}).size(); ++number) {
    const auto activation = static_cast<Activation>(number);
    const auto agrees = [&](double sample, double result) {
      const double expected = activate(activation, sample);
      return std::abs(result - expected) <= kTolerance * (1 + std::abs(expected));
    };
    if (std::ranges::equal(samples(), results, agrees)) return activation;
  }
  return Activation::none;
}

}  // namespace

ActivationNodes activation_after(const Value& value) {
  ActivationNodes found;
  std::vector<const Node*> nodes;
  Results results = {{&value, samples()}};
  std::map<size_t, const Node*> waiting;  // The readers of the results, in the graph's order.
  for (const Value* newest = &value; !newest->is_output && nodes.size() < kMostNodes;) {
    for (const Node* reader : newest->readers) waiting.emplace(reader->place, reader);
    if (waiting.empty()) break;
    const Node& node = *nodes.emplace_back(waiting.extract(waiting.begin()).mapped());
    const std::optional<Values> own = results_of(node, value, results);
    if (!own) break;
    newest = &node.output();
    results[newest] = *own;
    if (const Activation activation = activation_with(*own);
        waiting.empty() && activation != Activation::none)
      found = {activation, nodes};
  }
  return found;
}

}  // namespace hone::graph
