#include "client/import/onnx/inputs.h"

#include <algorithm>
#include <set>

#include "client/import/onnx/fields.h"
#include "schema/workload_rules.h"

namespace hone::onnx_file {
namespace {

struct Size {
  int64_t number = -1;  // It is negative unless the model gives one.
  std::string symbol;
};

struct Declared {
  std::string name;
  bool is_tensor = false;
  graph::Type type = graph::Type::unknown;
  std::optional<std::vector<Size>> sizes;
};

Declared declared_in(const Message& info) {
  using namespace value_proto;
  const Message tensor = info.message(kType).message(kTensorType);
  Declared declared{info.text(kName), info.message(kType).has(kTensorType),
                    graph::type_numbered(tensor.integer(kElementType))};
  if (!tensor.has(kShape)) return declared;
  std::vector<Size>& sizes = declared.sizes.emplace();
  for (const Message& size : tensor.message(kShape).messages(kSizes)) {
    // Some exporters call every dynamic size "?", which does not make them equal.
    sizes.push_back({size.has(kNumber) ? size.integer(kNumber) : -1,
                     size.bytes(kSymbol) == "?" ? "" : size.text(kSymbol)});
  }
  return declared;
}

template <class Map>
void require_known(const Map& given, const std::set<std::string>& known, const char* flag,
                   const char* kind) {
  for (const auto& entry : given) {
    if (known.contains(entry.first)) continue;
    reject("{} names '{}', but the model's {} are: {}", flag, printable(entry.first), kind,
           known.empty() ? "none" : printable(join({known.begin(), known.end()}, ", "), 500));
  }
}

// Gives the value of a text such as "past + 1", if all its terms have one.
std::optional<int64_t> sum_of(const std::string& text,
                              const std::map<std::string, int64_t>& known) {
  int64_t sum = 0;
  for (const std::string& piece : split(text, '+')) {
    const std::string term(trim(piece));
    const int64_t own = known.contains(term) ? known.at(term) : parse_integer(term).value_or(-1);
    if (own < 0 || own > kMaxSize) return std::nullopt;
    sum += own;
  }
  return sum;
}

// It knows the named sizes that have been settled.
class Sizes {
 public:
  Sizes(const InputSizes& given, graph::Graph& graph)
      : given_(given), graph_(graph), known_(given.sizes) {
    for (const auto& [name, text] : given.sums) {
      const std::optional<int64_t> sum = sum_of(text, given.sizes);
      if (sum.value_or(0) < 1)
        reject("--dim {}={} is no sum of numbers and of sizes that --dim gives", printable(name),
               printable(text));
      if (!known_.emplace(name, sum.value_or(0)).second)
        reject("--dim gives {} two different values", printable(name));
    }
  }

  // The named sizes of an input whose shape is given hold for the others too.
  void take_given_shape(const Declared& input, const Shape& shape) {
    const std::vector<Size> sizes = input.sizes.value_or(std::vector<Size>(shape.size()));
    if (sizes.size() != shape.size()) {
      reject("the input '{}' has {} axes, but --input-shape gives {}", printable(input.name),
             sizes.size(), shape.size());
    }
    for (size_t axis = 0; axis < sizes.size(); ++axis) {
      const auto& [number, symbol] = sizes[axis];
      if (std::ranges::count(given_.ranges, symbol, &SizeRange::name) > 0)
        reject("--dim gives {} a range, but --input-shape fixes the input '{}'", printable(symbol),
               printable(input.name));
      if (given_.sizes.contains(symbol) && given_.sizes.at(symbol) != shape[axis]) {
        reject("--dim gives {} as {}, but --input-shape gives it as {} in the input '{}'",
               printable(symbol), given_.sizes.at(symbol), shape[axis], printable(input.name));
      }
      if (!symbol.empty()) known_.emplace(symbol, shape[axis]);
      overrides_model_ |= number > 0 && number != shape[axis];
    }
  }

  Shape shape_of(const Declared& input) {
    if (given_.input_shapes.contains(input.name)) return given_.input_shapes.at(input.name);
    const std::string name = printable(input.name);
    if (!input.sizes)
      reject("the input '{0}' has no shape; give it, as in --input-shape {0}=1x3x224x224", name);
    Shape shape;
    std::vector<std::string> example;
    std::vector<std::string> flags;
    bool all_named = true;
    for (const Size& size : *input.sizes) {
      int64_t& known = shape.emplace_back(number_of(size));
      if (known <= 0 && size.symbol.find('+') != std::string::npos)
        known = sum_of(size.symbol, known_).value_or(known);
      if (known <= 0 && shape.size() == 1) known = take_batch_as_one(name, size.symbol);
      example.push_back(known > 0 ? std::to_string(known) : "N");
      if (known <= 0) flags.push_back(fmt::format("--dim {}=N", printable(size.symbol)));
      all_named &= known > 0 || !size.symbol.empty();
    }
    if (flags.empty()) return shape;
    reject("the input '{0}' has dynamic sizes; give them with {1}--input-shape {0}={2}", name,
           all_named ? join(flags, " ") + ", or " : "", join(example, "x"));
  }

  void state(const Declared& value) const {
    if (overrides_model_) return;
    Shape shape;
    for (const Size& size : value.sizes.value_or(std::vector<Size>(1)))
      shape.push_back(number_of(size));
    graph_.state(value.name, {value.type, graph::plausible(shape)});
  }

 private:
  int64_t number_of(const Size& size) const {
    return known_.contains(size.symbol) ? known_.at(size.symbol) : size.number;
  }

  int64_t take_batch_as_one(const std::string& input, const std::string& symbol) {
    if (!symbol.empty()) known_[symbol] = 1;
    graph_.add_note(fmt::format(
        "the batch of the input '{}' is dynamic, and taken as 1; {} sets it", input,
        symbol.empty() ? "--input-shape" : fmt::format("--dim {}=N", printable(symbol))));
    return 1;
  }

  const InputSizes& given_;
  graph::Graph& graph_;
  std::map<std::string, int64_t> known_;
  bool overrides_model_ = false;  // What the model states of other values then no longer holds.
};

std::pair<std::string, Shape> named_sizes(const std::string& text, const char* flag,
                                          const char* example) {
  const size_t equals = text.rfind('=');
  Shape sizes;
  for (const std::string& piece : split(to_lower(text.substr(equals + 1)), 'x')) {
    const int64_t size = sizes.emplace_back(parse_integer(trim(piece)).value_or(0));
    if (equals != std::string::npos && piece.find(':') != std::string::npos)
      reject("{} {} has a range, which only a size with a name can have, as in --dim length=1:512",
             flag, printable(text));
    if (equals == std::string::npos || size < 1 || size > kMaxSize)
      reject("{} {} is not of the form {}", flag, printable(text), example);
  }
  return {text.substr(0, equals), sizes};
}

template <class Value>
void set_once(std::map<std::string, Value>& values, const std::string& name, const Value& value,
              const char* flag) {
  if (values.emplace(name, value).first->second != value)
    reject("{} gives {} two different values", flag, printable(name));
}

}  // namespace

void add_inputs(const Message& proto, const InputSizes& given, graph::Graph& graph) {
  std::vector<Declared> inputs;
  std::set<std::string> names;
  std::set<std::string> symbols;
  for (const Message& info : proto.messages(graph_proto::kInputs)) {
    if (graph.find(info.text(value_proto::kName)) != nullptr) continue;
    const Declared& input = inputs.emplace_back(declared_in(info));
    names.insert(input.name);
    for (const Size& size : input.sizes.value_or(std::vector<Size>())) symbols.insert(size.symbol);
  }
  symbols.erase("");
  require_known(given.sizes, symbols, "--dim", "named sizes");
  require_known(given.sums, symbols, "--dim", "named sizes");
  require_known(given.input_shapes, names, "--input-shape", "inputs");
  Sizes sizes(given, graph);
  for (const Declared& input : inputs) {
    if (given.input_shapes.contains(input.name))
      sizes.take_given_shape(input, given.input_shapes.at(input.name));
  }
  for (const Declared& input : inputs) {
    const std::optional<Shape> shape =
        input.is_tensor ? graph::plausible(sizes.shape_of(input)) : std::nullopt;
    if (input.is_tensor && !shape) reject("the input '{}' is too large", printable(input.name));
    graph.add_input(input.name, input.type, shape);
  }
  for (const int list : {graph_proto::kValueInfo, graph_proto::kOutputs}) {
    for (const Message& info : proto.messages(list)) sizes.state(declared_in(info));
  }
}

StatedPorts ports_in(const Message& proto, const InputSizes& given) {
  std::set<std::string> constants;
  for (const Message& tensor : proto.messages(graph_proto::kInitializers))
    constants.insert(tensor.text(tensor_proto::kName));
  const auto listed = [&](int field) {
    std::vector<StatedPort> ports;
    for (const Message& info : proto.messages(field)) {
      const auto [name, is_tensor, type, sizes] = declared_in(info);
      if (field == graph_proto::kInputs && constants.contains(name)) continue;
      StatedPort& port = ports.emplace_back(StatedPort{name, type});
      for (const auto& [number, symbol] : sizes.value_or(std::vector<Size>())) {
        port.symbols.push_back(symbol);
        port.shape.push_back(given.sizes.contains(symbol) ? given.sizes.at(symbol)
                             : number > 0                 ? number
                                                          : -1);
      }
      if (given.input_shapes.contains(name)) port.shape = given.input_shapes.at(name);
    }
    return ports;
  };
  return {listed(graph_proto::kInputs), listed(graph_proto::kOutputs)};
}

}  // namespace hone::onnx_file

namespace hone {

void add_named_size(const std::string& text, const char* flag, InputSizes& given) {
  const size_t equals = text.rfind('=');
  if (equals != std::string::npos && text.find('+', equals + 2) != std::string::npos)
    return onnx_file::set_once(given.sums, text.substr(0, equals), text.substr(equals + 1), flag);
  const std::vector<std::string> ends = split(text.substr(equals + 1), ':');
  const int64_t least = parse_integer(trim(ends.front())).value_or(0);
  const int64_t most = parse_integer(trim(ends.back())).value_or(0);
  if (equals != std::string::npos && to_lower(text).find('x', equals) != std::string::npos)
    reject("{} {} takes one size; --input-shape takes several", flag, printable(text));
  if (equals == std::string::npos || ends.size() > 2 || least < 1 || most < least ||
      most > kMaxSize)
    reject("{} {} is not of the form height=224, or length=1:512 with the low end first", flag,
           printable(text));
  const SizeRange own{text.substr(0, equals), least, most};
  const auto known = std::ranges::find(given.ranges, own.name, &SizeRange::name);
  if (known != given.ranges.end() ? *known != own : least < most && given.sizes.contains(own.name))
    reject("{} gives {} two different values", flag, printable(own.name));
  if (least == most) onnx_file::set_once(given.sizes, own.name, most, flag);
  if (least < most && known == given.ranges.end()) given.ranges.push_back(own);
}

void add_named_shape(const std::string& text, const char* flag,
                     std::map<std::string, Shape>& shapes) {
  const auto [name, numbers] = onnx_file::named_sizes(text, flag, "image=1x3x224x224");
  onnx_file::set_once(shapes, name, numbers, flag);
}

}  // namespace hone
