#include "tests/support/random_graph.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace hone::test {
namespace {

constexpr int kOpset = 17;
constexpr int64_t kMostElements = 30000;

struct Known {
  std::string name;
  Shape shape;
};

std::string listed(const Shape& numbers) {
  std::string text = shape_text(numbers);
  std::ranges::replace(text, 'x', ',');
  return "[" + text + "]";
}

// Each kind of step adds nodes that read `x`, and gives the name of their result. The nodes need
// not fit their inputs, since a step that Hone's shape rules reject is taken back.
class GraphWriter {
 public:
  explicit GraphWriter(WorkloadGenerator& generator) : dice_(generator) {
    Shape shape = {dice_.from(1, 2), 2 * dice_.from(1, 12)};
    for (int64_t axes = pick<int64_t>({1, 2, 2, 2, 3}), i = 0; i < axes; ++i)
      shape.push_back(dice_.from(3, axes == 3 ? 6 : 14));
    values_.push_back({"x", shape});
  }

  // The result is false if the step was taken back.
  bool add_step() {
    using Step = std::string (GraphWriter::*)(const Known&);
    const Step step = pick<Step>(
        {&GraphWriter::conv, &GraphWriter::conv, &GraphWriter::conv, &GraphWriter::product,
         &GraphWriter::attention, &GraphWriter::pool, &GraphWriter::activation,
         &GraphWriter::arithmetic, &GraphWriter::arithmetic, &GraphWriter::excitation,
         &GraphWriter::concat, &GraphWriter::split, &GraphWriter::shuffle,
         &GraphWriter::rearrangement, &GraphWriter::resize, &GraphWriter::norm});
    const size_t before = nodes_.size();
    const Known source = dice_.from(0, 3) > 0 ? values_.back() : pick(values_);
    try {
      const std::string name = (this->*step)(source);
      const auto graph = onnx_reader(FileBytes(model({name}).bytes), "random", {})({});
      const std::optional<Shape> shape = graph->find(name)->shape;
      const int64_t elements = shape ? Tensor{.shape = *shape}.elements() : 0;
      if (elements > 1 && elements <= kMostElements && shape->size() >= 3) {
        values_.push_back({name, *shape});
        return true;
      }
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::bad_input) throw;
    }
    nodes_.resize(before);
    return false;
  }

  MadeUpModel finish() {
    const std::string other = values_[dice_.from(1, std::ssize(values_) - 1)].name;
    if (other == values_.back().name) return model({other});
    return model({values_.back().name, other});
  }

 private:
  template <class Option>
  Option pick(const std::vector<Option>& options) {
    return options[dice_.any() % options.size()];
  }
  int64_t axis_of(const Known& x) { return dice_.from(0, std::ssize(x.shape) - 1); }

  MadeUpModel model(const std::vector<std::string>& outputs) {
    std::string text = fmt::format("(float{} x) => (float {}) {{\n{}\n}}", listed(values_[0].shape),
                                   join(outputs, ", float "), join(nodes_, "\n"));
    std::string bytes = onnx_model(text, held_, kOpset);
    return {std::move(text), std::move(bytes)};
  }

  std::string node(const std::string& op, const std::vector<std::string>& inputs) {
    std::string name = fmt::format("v{}", nodes_.size());
    nodes_.push_back(fmt::format("{} = {}({})", name, op, join(inputs, ", ")));
    return name;
  }
  std::string hold(Initializer constant) {
    return held_.emplace(fmt::format("c{}", held_.size()), std::move(constant)).first->first;
  }
  std::string integers(const Shape& numbers) {
    return hold({{std::ssize(numbers)}, {numbers.begin(), numbers.end()}, Element::s64});
  }
  std::string weights(const Shape& shape, int64_t terms = 1) {
    Values values(Tensor{.shape = shape}.elements());
    for (double& value : values)
      value =
          static_cast<float>(static_cast<double>(dice_.from(-1000, 1000)) / 600 / std::sqrt(terms));
    return hold({shape, values});
  }
  Shape for_each_axis(const Known& x, int64_t least, int64_t most) {
    Shape numbers(x.shape.size() - 2);
    for (int64_t& number : numbers) number = dice_.from(least, most);
    return numbers;
  }
  std::string pads(const Shape& filter) {
    Shape both;
    for (size_t i = 0; i < 2 * filter.size(); ++i) both.push_back(filter[i % filter.size()] / 2);
    return listed(both);
  }

  std::string convolved(const Known& x, int64_t outputs, int64_t groups, const Shape& filter,
                        const Shape& strides) {
    Shape shape = {outputs, x.shape[1] / groups};
    shape.insert(shape.end(), filter.begin(), filter.end());
    return node(
        fmt::format("Conv<group={}, strides={}, pads={}>", groups, listed(strides), pads(filter)),
        {x.name, weights(shape, Tensor{.shape = shape}.elements() / outputs), weights({outputs})});
  }
  std::string pointwise(const Known& x, int64_t outputs) {
    const Shape ones(x.shape.size() - 2, 1);
    return convolved(x, outputs, 1, ones, ones);
  }

  std::string conv(const Known& x) {
    const int64_t outputs = pick<int64_t>({x.shape[1], x.shape[1], 2 * dice_.from(1, 12)});
    if (dice_.from(0, 2) == 0) return pointwise(x, outputs);
    const int64_t groups = pick<int64_t>({1, 1, x.shape[1] % 2 == 0 ? 2 : 1, x.shape[1]});
    const Shape strides = for_each_axis(x, 1, dice_.from(1, 2));
    return convolved(x, groups > 2 ? groups : outputs, groups, Shape(strides.size(), 3), strides);
  }

  std::string product(const Known& x) {
    const int64_t columns = pick<int64_t>({x.shape.back(), dice_.from(2, 20)});
    const std::string sums =
        node("MatMul", {x.name, weights({x.shape.back(), columns}, x.shape.back())});
    return dice_.from(0, 1) == 0 ? sums : node("Add", {sums, weights({columns})});
  }

  std::string attention(const Known& x) {
    const std::string heads = node("Reshape", {x.name, integers({0, 0, 2, -1})});
    const std::string queries = node("Transpose<perm=[0,2,1,3]>", {heads});
    const std::string keys = node("Transpose<perm=[0,2,3,1]>", {node("Tanh", {heads})});
    const std::string scores =
        node("Mul", {node("MatMul", {queries, keys}), hold({{1}, {0.0625}})});
    const std::string mixed = node("MatMul", {node("Softmax", {scores}), queries});
    return node("Reshape", {node("Transpose<perm=[0,2,1,3]>", {mixed}), integers(x.shape)});
  }

  std::string pool(const Known& x) {
    const Shape filter = for_each_axis(x, 2, 3);
    const Shape strides = for_each_axis(x, 1, 2);
    const auto op = pick<std::string>(
        {"MaxPool<", "MaxPool<ceil_mode=1,", "AveragePool<", "AveragePool<count_include_pad=1,"});
    return node(fmt::format("{} kernel_shape={}, strides={}, pads={}>", op, listed(filter),
                            listed(strides), pads(filter)),
                {x.name});
  }

  std::string activation(const Known& x) {
    const auto op = pick<std::string>({"Relu", "Relu", "LeakyRelu", "Sigmoid", "Tanh", "HardSwish",
                                       "HardSigmoid", "Erf", "Softplus", "Elu", "Abs"});
    const std::string result = node(op, {x.name});
    return op == "Sigmoid" ? node("Mul", {x.name, result}) : result;
  }

  std::string arithmetic(const Known& x) {
    Shape shape = x.shape;
    for (int64_t& size : shape) size = dice_.from(0, 1) == 0 ? size : 1;
    std::string other = weights(shape);
    for (const Known& earlier : values_) {
      if (earlier.shape == x.shape && earlier.name != x.name && dice_.from(0, 2) > 0)
        other = earlier.name;
    }
    const auto op = pick<std::string>({"Add", "Add", "Add", "Sub", "Mul", "Max", "PRelu", "Where"});
    if (op == "Where") return node(op, {node("Less", {x.name, other}), x.name, other});
    return node(op, {x.name, other});
  }

  std::string excitation(const Known& x) {
    const std::string gate =
        node("Sigmoid", {pointwise({node("GlobalAveragePool", {x.name}), x.shape}, x.shape[1])});
    return pointwise({node("Mul", {x.name, gate}), x.shape}, x.shape[1]);
  }

  std::string concat(const Known& x) {
    const int64_t axis = dice_.from(0, 2) > 0 ? 1 : axis_of(x);
    const std::string other = dice_.from(0, 1) == 0 ? pick(values_).name : pointwise(x, x.shape[1]);
    const std::string op = fmt::format("Concat<axis={}>", axis);
    const std::string both = node(op, {x.name, other});
    return dice_.from(0, 2) > 0 ? both : node(op, {x.name, other, node("Tanh", {both})});
  }

  std::string split(const Known& x) {
    const std::string halves = fmt::format("v{}", nodes_.size());
    nodes_.push_back(fmt::format("{0}a, {0}b = Split<axis=1>({1})", halves, x.name));
    Known half = {halves + "b", x.shape};
    half.shape[1] = std::max<int64_t>(half.shape[1] / 2, 1);
    return node("Concat<axis=1>", {halves + "a", conv(half)});
  }

  std::string shuffle(const Known& x) {
    const std::string groups = node("Reshape", {x.name, integers({0, 2, x.shape[1] / 2, -1})});
    return node("Reshape", {node("Transpose<perm=[0,2,1,3]>", {groups}), integers(x.shape)});
  }

  std::string rearrangement(const Known& x) {
    const int64_t axis = axis_of(x);
    Shape numbers(x.shape.size());
    switch (dice_.from(0, 4)) {
      case 0:
        std::iota(numbers.begin(), numbers.end(), 0);
        std::swap(numbers[axis], numbers[axis_of(x)]);
        return node(fmt::format("Transpose<perm={}>", listed(numbers)), {x.name});
      case 1: {
        const int64_t step = pick<int64_t>({1, 2, -1});
        return node("Slice", {x.name, integers({step}), integers({1000 * step}), integers({axis}),
                              integers({step})});
      }
      case 2:
        numbers.resize(2 * x.shape.size());
        numbers[axis] = dice_.from(0, 2);
        numbers[axis + x.shape.size()] = dice_.from(0, 2);
        return node(
            fmt::format("Pad<mode=\"{}\">", pick<std::string>({"constant", "edge", "reflect"})),
            {x.name, integers(numbers)});
      case 3:
        return node(fmt::format("Gather<axis={}>", axis),
                    {x.name, integers({-1, 0, x.shape.at(axis) > 1 ? 1 : 0, 0})});
      default:
        return node(pick<std::string>({"DepthToSpace<blocksize=2>", "SpaceToDepth<blocksize=2>"}),
                    {x.name});
    }
  }

  std::string resize(const Known& x) {
    Values scales(x.shape.size(), pick<double>({2, 2, 1.5, 0.75}));
    scales[0] = scales[1] = 1;
    return node(fmt::format("Resize<mode=\"{}\">", pick<std::string>({"nearest", "linear"})),
                {x.name, "", hold({{std::ssize(scales)}, scales})});
  }

  // A large epsilon keeps a norm of few, nearly equal values from magnifying their rounding.
  std::string norm(const Known& x) {
    const Shape channels = {x.shape[1]};
    const int64_t axis = axis_of(x);
    switch (dice_.from(0, 4)) {
      case 0:
        return node("BatchNormalization", {x.name, weights(channels), weights(channels),
                                           weights(channels), hold({channels})});
      case 1:
        return node("InstanceNormalization<epsilon=0.1>",
                    {x.name, weights(channels), weights(channels)});
      case 2:
        return node("LayerNormalization<epsilon=0.1>",
                    {x.name, weights({x.shape.back()}), weights({x.shape.back()})});
      case 3: return node(fmt::format("Softmax<axis={}>", axis), {x.name});
      default:
        return node("Add",
                    {x.name, node(fmt::format("{}<axes=[{}]>",
                                              pick<std::string>({"ReduceMean", "ReduceMax"}), axis),
                                  {x.name})});
    }
  }

  WorkloadGenerator& dice_;
  std::vector<Known> values_;
  std::vector<std::string> nodes_;
  Initializers held_;
};

}  // namespace

MadeUpModel random_model(WorkloadGenerator& generator, int steps) {
  GraphWriter writer(generator);
  while (steps > 0) steps -= writer.add_step() ? 1 : 0;
  return writer.finish();
}

}  // namespace hone::test
