#include "graph/layers/activation.h"

#include <cfloat>
#include <cmath>
#include <map>
#include <numbers>

#include "graph/layers/formula.h"

namespace hone::graph {
namespace {

using Curve = Formula::Curve;
using Formulas = std::map<const Value*, Formula>;

constexpr size_t kMostNodes = 8;
// Exporters also write a constant with seven decimals, as in 0.1666667.
constexpr double kSeventhDecimal = 1e-7;
// Larger constants can cancel in a formula, while in the model they round x or make it overflow.
constexpr double kMostConstant = 16;

// The number that a constant of the type stands for. Activations have three that no type holds,
// and every other constant is itself.
double exact(double constant, Element element) {
  for (const double ideal : {1.0 / 6, std::numbers::sqrt2, 1 / std::numbers::sqrt2}) {
    const double size = std::abs(constant);
    if (size == nearest_in(element, ideal) || std::abs(size - ideal) < kSeventhDecimal)
      return std::copysign(ideal, constant);
  }
  return constant;
}

// Reads one node as an operation on the formulas of its inputs.
class NodeReader {
 public:
  NodeReader(const Node& node, Element element, const Formulas& formulas)
      : node_(node), element_(element), formulas_(formulas) {}

  MaybeFormula read() const {
    if (MaybeFormula formula = bounding()) return formula;
    // Integer arithmetic truncates and wraps, which a formula does not.
    if (!is_float(element_)) return std::nullopt;
    if (node_.inputs.size() == 1) return unary();
    return node_.inputs.size() == 2 ? binary() : std::nullopt;
  }

 private:
  MaybeFormula formula(size_t index) const {
    const auto found = formulas_.find(node_.input(index));
    return found != formulas_.end() ? MaybeFormula(found->second) : std::nullopt;
  }

  // It is NaN, which no formula takes, unless the input is a constant scalar.
  double scalar(size_t index) const {
    return node_.input(index) != nullptr ? node_.input(index)->scalar().value_or(NAN) : NAN;
  }

  // The constant is a factor or a term.
  double moderate(double constant) const {
    const double size = std::abs(constant);
    const bool fits = size == 0 || (size >= 1 / kMostConstant && size <= kMostConstant);
    return fits ? exact(constant, element_) : NAN;
  }

  // ONNX defines a bound that is left out as the largest float, and exporters write that too.
  double clip_bound(size_t index, const char* attribute, double absent) const {
    const double bound =
        node_.input(index) != nullptr ? scalar(index) : node_.real(attribute, absent);
    return std::abs(bound) == FLT_MAX ? bound * HUGE_VAL : bound;
  }

  // Gives the place of one of the two inputs that has a formula.
  size_t variable() const { return formula(0) ? 0 : 1; }

  MaybeFormula bounding() const {
    const std::string& op = node_.op;
    if (op == "Identity" || op == "Cast") return formula(0);
    if (op == "Relu") return activated(Activation::relu, formula(0));
    if (op == "Clip")
      return clamped(formula(0), clip_bound(1, "min", -HUGE_VAL), clip_bound(2, "max", HUGE_VAL));
    if (node_.inputs.size() != 2) return std::nullopt;
    if (op == "Max") return clamped(formula(variable()), scalar(1 - variable()), HUGE_VAL);
    if (op == "Min") return clamped(formula(variable()), -HUGE_VAL, scalar(1 - variable()));
    return std::nullopt;
  }

  MaybeFormula unary() const {
    const std::string& op = node_.op;
    const MaybeFormula x = formula(0);
    if (op == "Neg") return scaled(x, -1);
    if (op == "Reciprocal") return reciprocal(x);
    if (op == "Erf") return applied(Curve::erf, x);
    if (op == "Exp") return applied(Curve::exp, x);
    if (op == "Sigmoid") return applied(Curve::sigmoid, x);
    if (op == "HardSwish") return activated(Activation::hardswish, x);
    if (op == "Gelu" && node_.text("approximate", "none") == "none")
      return activated(Activation::gelu, x);
    if (op == "Swish")
      return product_of(x, applied(Curve::sigmoid, scaled(x, moderate(node_.real("alpha", 1)))));
    if (op != "HardSigmoid") return std::nullopt;
    const MaybeFormula sloped = scaled(x, moderate(node_.real("alpha", 0.2)));
    return clamped(shifted(sloped, moderate(node_.real("beta", 0.5))), 0, 1);
  }

  MaybeFormula binary() const {
    const std::string& op = node_.op;
    const MaybeFormula first = formula(0);
    const MaybeFormula second = formula(1);
    if (first && second) {
      if (op == "Add" || op == "Sum") return sum_of(first, second);
      if (op == "Sub") return sum_of(first, scaled(second, -1));
      if (op == "Mul") return product_of(first, second);
      return op == "Div" ? product_of(first, reciprocal(second)) : std::nullopt;
    }
    const double constant = moderate(scalar(1 - variable()));
    if (op == "Add" || op == "Sum") return shifted(formula(variable()), constant);
    if (op == "Mul") return scaled(formula(variable()), constant);
    if (op == "Sub")
      return first ? shifted(first, -constant) : shifted(scaled(second, -1), constant);
    if (op == "Div")
      return first ? scaled(first, 1 / constant) : scaled(reciprocal(second), constant);
    return op == "Pow" && constant == -1 ? reciprocal(first) : std::nullopt;
  }

  const Node& node_;
  Element element_;
  const Formulas& formulas_;
};

}  // namespace

ActivationNodes activation_after(const Value& value) {
  ActivationNodes found;
  const std::optional<Element> element = value.element();
  if (!element) return found;
  std::vector<const Node*> nodes;
  Formulas formulas = {{&value, Formula{}}};
  std::map<size_t, const Node*> waiting;  // The readers of those values, in the graph's order.
  for (const Value* newest = &value; !newest->is_output && nodes.size() < kMostNodes;) {
    for (const Node* reader : newest->readers) waiting.emplace(reader->place, reader);
    if (waiting.empty()) break;
    const Node& node = *nodes.emplace_back(waiting.extract(waiting.begin()).mapped());
    newest = &node.output();
    const MaybeFormula own = NodeReader(node, *element, formulas).read();
    if (!own || newest->shape != value.shape || newest->type != value.type) break;
    formulas[newest] = *own;
    if (const Activation activation = activation_of(*own);
        waiting.empty() && activation != Activation::none)
      found = {activation, nodes};
  }
  return found;
}

}  // namespace hone::graph
