#include "graph/ranges/samples.h"

#include <algorithm>
#include <numeric>
#include <random>

#include "graph/ops/windows.h"
#include "schema/workload_rules.h"
#include "schema/workload_text.h"

namespace hone::graph {
namespace {

// A short range is sampled beyond its ends, so that it has so many values.
constexpr int64_t kLeastWidth = 8;
constexpr int64_t kCheckedLowSizes = 4;

// Most sizes have no small factor, and so none that a reshape could split off by luck. They lie
// high, so that what strides leave of them is still long. The second is the one below the first.
std::vector<Shape> sampled_sizes(const SizeRanges& dims) {
  std::vector<Shape> samples(5 + 3 * dims.size());
  std::minstd_rand random(static_cast<uint32_t>(dims.size()));
  for (size_t i = 0; i < dims.size(); ++i) {
    const auto& [name, least, most] = dims[i];
    const int64_t high = std::max(most, 2 + kLeastWidth);
    const int64_t low =
        std::max<int64_t>(2, std::min(std::max(least, most / 4), high - kLeastWidth));
    samples[0].push_back(most);
    for (size_t sample = 1; sample < samples.size(); ++sample) {
      int64_t size = low + static_cast<int64_t>(random() % (high - low + 1));
      while (high - low > 8 * kLeastWidth && size > low && std::gcd(size, 210) != 1) --size;
      samples[sample].push_back(sample == i + 1 && most > 2 ? most - 1 : size);
    }
  }
  return samples;
}

std::shared_ptr<const Graph> read_at(const GraphAt& reader, const SizeRanges& dims,
                                     const Shape& sizes) try {
  return reader(sizes);
} catch (const Error& error) {
  fail(error.kind(), "{} (at {})", error.what(), sizes_text(dims, sizes));
}

// Lists the inputs and what the nodes give, in an order that is the same at every sample.
std::vector<const Value*> values_in(const Graph& graph) {
  std::vector<const Value*> values = graph.inputs();
  for (const Node& node : graph.nodes()) {
    std::ranges::copy_if(node.outputs, std::back_inserter(values),
                         [](const Value* each) { return each != nullptr; });
  }
  return values;
}

std::string misfit_of(const Value& value, const Value& largest) {
  if (!value.refusal.empty())
    return fmt::format("the {} node '{}' cannot run: {}", printable(value.producer->op),
                       printable(value.producer->name), value.refusal);
  return fmt::format("'{}' is {}, which does not follow from its {} at the largest sizes",
                     printable(value.name),
                     value.shape ? shape_text(*value.shape) : "without a shape",
                     shape_text(largest.shape.value()));
}

// Gives each sample's values, which are the same but for their sizes.
std::vector<std::vector<const Value*>> matched_values(const Samples& samples,
                                                      const std::vector<Shape>& sizes) {
  std::vector<std::vector<const Value*>> all;
  for (const std::shared_ptr<const Graph>& graph : samples.graphs) {
    const std::vector<const Value*>& own = all.emplace_back(values_in(*graph));
    const std::string place = sizes_text(samples.dims(), sizes[all.size() - 1]);
    if (!std::ranges::equal(own, all[0], {}, &Value::name, &Value::name))
      reject(
          "it takes other branches at {} than at its largest sizes, so one plan cannot serve its "
          "ranges",
          place);
    for (size_t i = 0; i < own.size(); ++i) {
      if (all[0][i]->shape && (!own[i]->shape || own[i]->rank() != all[0][i]->rank()))
        reject("at {}, {}", place, misfit_of(*own[i], *all[0][i]));
    }
  }
  return all;
}

Shape sizes_along(const std::vector<std::vector<const Value*>>& values, size_t place, size_t axis) {
  Shape sizes;
  for (const std::vector<const Value*>& own : values)
    sizes.push_back(own[place]->shape.value()[axis]);
  return sizes;
}

void learn_strided_length(const Samples& samples, size_t place, Formulas& formulas) {
  const Node& node = samples.graphs[0]->nodes()[place];
  if (!is_convolution(node) || !node.output().refusal.empty() || node.output().rank() != 3) return;
  const Conv conv = convolution_of(node);
  const Axis& axis = conv.axes[0];
  Shape lengths;
  for (const std::shared_ptr<const Graph>& graph : samples.graphs)
    lengths.push_back(graph->nodes()[place].shaped(0).shape.value()[2]);
  const std::optional<int> slot = formulas.fit(lengths);
  if (slot && !conv.transposed && axis.stride > 1 &&
      std::ranges::min(lengths) < std::ranges::max(lengths))
    formulas.learn_quotient(*slot, axis.pad_before + axis.pad_after - axis.reach() + axis.stride,
                            axis.stride);
}

}  // namespace

Samples::Samples(const SizeRanges& dims, GraphAt reader) : graph_at(std::move(reader)) {
  if (dims.size() > kMostRanges)
    reject("at most {} sizes can be ranges, not {}", kMostRanges, dims.size());
  const std::vector<Shape> sizes = sampled_sizes(dims);
  formulas = Formulas(dims, sizes);
  for (const Shape& each : sizes)
    graphs.push_back(graphs.empty() ? graph_at(each) : read_at(graph_at, dims, each));
  const std::vector<std::vector<const Value*>> values = matched_values(*this, sizes);
  std::vector<std::vector<std::optional<int>>> slots(values[0].size());
  for (size_t i = 0; i < slots.size(); ++i) {
    const Value& value = *values[0][i];
    if (!value.shape) continue;
    if (value.producer != nullptr) learn_strided_length(*this, value.producer->place, formulas);
    for (size_t axis = 0; axis < value.shape->size(); ++axis)
      slots[i].push_back(formulas.learn(sizes_along(values, i, axis)));
    for (const std::vector<const Value*>& own : values)
      has_varying_floats |=
          is_real(value.type) && own[i]->shape == value.shape && own[i]->numbers != value.numbers;
  }

  for (int64_t step = 0; step < kCheckedLowSizes; ++step) {
    Shape low = smallest_sizes(dims);
    for (size_t i = 0; i < low.size(); ++i) low[i] = std::min(low[i] + step, dims[i].most);
    const std::shared_ptr<const Graph> graph = read_at(graph_at, dims, low);
    const Shape expected = formulas.values_at(low);
    for (size_t i = 0; i < slots.size(); ++i) {
      // A branch that only a size of 1 takes has values of its own.
      const Value* own = graph->find(values[0][i]->name);
      if (own == nullptr || !values[0][i]->shape) continue;
      const auto fits = [&](int64_t size, std::optional<int> slot) {
        return !slot || expected[*slot] == size;
      };
      if (!own->shape || !std::ranges::equal(*own->shape, slots[i], fits))
        reject("at {}, {}; begin the range higher", sizes_text(dims, low),
               misfit_of(*own, *values[0][i]));
    }
  }
}

Workload ranged_workload(const std::vector<Workload>& workloads, Formulas& formulas,
                         std::vector<int>& slots) {
  Workload ranged = workloads[0];
  const std::vector<Adjustable> largest = ranged.op().adjustables(ranged.attributes);
  std::vector<Shape> values(largest.size());
  for (Workload own : workloads) {
    const std::string text = to_text(own);
    const std::vector<Adjustable> adjustables = own.op().adjustables(own.attributes);
    for (size_t i = 0; i < std::min(adjustables.size(), largest.size()); ++i)
      values[i].push_back(std::exchange(*adjustables[i].value, *largest[i].value));
    if (own != workloads[0])
      reject(
          "it is '{}' at the largest sizes and '{}' at others, which differ in more than can be a "
          "range",
          to_text(workloads[0]), text);
  }
  for (size_t i = 0; i < largest.size(); ++i) {
    const std::optional<int> slot = formulas.fit(values[i]);
    if (!slot)
      reject("Hone finds no formula for {} in '{}'", largest[i].name, to_text(workloads[0]));
    const auto [least, most] = formulas.ends_of(*slot);
    if (least == most) continue;
    if (least < 1 || most != *largest[i].value)
      reject("{} in '{}' is {}, which must be positive and grow with the sizes", largest[i].name,
             to_text(workloads[0]), printable(formulas.text(*slot)));
    ranged.least[largest[i].name] = least;
    slots.push_back(*slot);
  }
  validate(ranged);
  return ranged;
}

}  // namespace hone::graph
