#include "schema/custom/expression.h"

#include <algorithm>
#include <set>

#include "base/spelling.h"
#include "base/text.h"
#include "schema/custom/syntax.h"

namespace hone::custom {
namespace {

using Kind = Node::Kind;

// Gives each name its slot.
struct Resolver {
  const std::vector<std::string>& variables;
  size_t& column;
  std::vector<std::string> bound;  // The loops that a node is in bind these, the outermost first.
  std::set<size_t> reads;

  void resolve(Node& node) {
    column = node.column;
    if (node.kind == Kind::variable) resolve_variable(node);
    if (node.kind == Kind::call) resolve_function(node);
    for (Node& part : node.parts) {
      resolve(part);
      if (node.kind != Kind::loop) continue;
      &part == node.parts.data() ? bound.push_back(node.name) : bound.pop_back();
    }
  }

  void resolve_variable(Node& node) {
    if (const auto loop = std::find(bound.rbegin(), bound.rend(), node.name);
        loop != bound.rend()) {
      node.kind = Kind::loop_variable;
      node.slot = bound.rend() - loop - 1;
      return;
    }
    node.slot = std::ranges::find(variables, node.name) - variables.begin();
    if (node.slot == variables.size()) {
      std::vector<std::string_view> known(variables.begin(), variables.end());
      known.insert(known.end(), bound.begin(), bound.end());
      reject("there is no knob or variable '{}' here; {}", printable(node.name),
             suggestion(node.name, known));
    }
    reads.insert(node.slot);
  }

  static void resolve_function(Node& node) {
    std::vector<std::string> known;
    for (const Function& function : all_functions()) {
      node.slot = known.size();
      known.emplace_back(function.name);
      if (function.name != node.name && function.name != "math." + node.name) continue;
      if (node.parts.size() < function.least || node.parts.size() > function.most)
        reject("{} does not take {} arguments", node.name, node.parts.size());
      return;
    }
    reject("there is no function '{}'; there are {}", printable(node.name), join(known, ", "));
  }
};

struct Evaluator {
  std::span<const Value> variables;
  Steps& steps;
  size_t column = 0;
  std::vector<const Value*> bound;

  Value value_of(const Node& node) {
    Value value = compute(node);
    steps.take(value.word() != nullptr ? 1 + std::ssize(*value.word()) : 1);
    return value;
  }

  Value compute(const Node& node) {
    const std::vector<Node>& parts = node.parts;
    switch (node.kind) {
      case Kind::constant: return node.value;
      case Kind::variable: return variables[node.slot];
      case Kind::loop_variable: return *bound[node.slot];
      case Kind::negation: return {int64_t{!value_of(parts[0]).is_true()}};
      case Kind::choice: return value_of(parts[value_of(parts[0]).is_true() ? 1 : 2]);
      case Kind::operation:
      case Kind::comparison: return chain(node);
      case Kind::conjunction:
      case Kind::disjunction: return first_deciding(node);
      default: break;
    }
    List items;
    for (const Node& part : parts) gather(part, items, node.ends_at);
    column = node.column;
    return node.kind == Kind::call ? all_functions()[node.slot].call(items, steps)
                                   : list_of(std::move(items));
  }

  Value chain(const Node& node) {
    Value left = value_of(node.parts[0]);
    for (size_t i = 1;; ++i) {
      Value right = value_of(node.parts[i]);
      column = node.column;
      Value result = operate(node.operators[i - 1], left, right, steps);
      if (i == node.operators.size() || !result.is_true()) return result;
      left = std::move(right);
    }
  }

  Value first_deciding(const Node& node) {
    Value value;
    for (const Node& part : node.parts) {
      value = value_of(part);
      if (value.is_true() == (node.kind == Kind::disjunction)) break;
    }
    return value;
  }

  void gather(const Node& node, List& items, std::optional<bool> ends_at) {
    if (node.kind != Kind::loop && node.kind != Kind::filter)
      return items.push_back(value_of(node));
    const Value subject = value_of(node.parts[0]);
    column = node.column;
    if (node.kind == Kind::filter) {
      if (subject.is_true()) gather(node.parts[1], items, ends_at);
      return;
    }
    for (const Value& each : subject.as_list()) {
      if (ends_at && !items.empty() && items.back().is_true() == *ends_at) return;
      bound.push_back(&each);
      gather(node.parts[1], items, ends_at);
      bound.pop_back();
    }
  }
};

}  // namespace

Expression::Expression(std::string text, std::string place,
                       const std::vector<std::string>& variables)
    : text_(std::move(text)), place_(std::move(place)) {
  size_t column = 0;
  try {
    Node root = parse_tree(text_, column);
    Resolver resolver{variables, column};
    resolver.resolve(root);
    reads_.assign(resolver.reads.begin(), resolver.reads.end());
    root_ = std::make_shared<const Node>(std::move(root));
  } catch (const Error& error) {
    reject("{}", located(column, error.what()));
  }
}

std::string Expression::located(size_t column, const char* cause) const {
  return fmt::format("{}: column {} of '{}': {}", place_, column + 1, printable(text_, 200), cause);
}

Value Expression::evaluate(std::span<const Value> variables, Steps& steps) const {
  Evaluator evaluator{variables, steps};
  try {
    return evaluator.value_of(*root_);
  } catch (const DivisionByZero& error) {
    throw DivisionByZero(located(evaluator.column, error.what()));
  } catch (const Error& error) {
    reject("{}", located(evaluator.column, error.what()));
  }
}

int64_t Expression::integer(std::span<const Value> variables, int64_t least, int64_t most) const {
  const Value value = evaluate(variables);
  if (!value.is_number() || !(value.as_number() >= least && value.as_number() <= most)) {
    reject("{}: '{}' gives {}, but must be from {} to {}", place_, printable(text_, 200),
           printable(to_text(value)), least, most);
  }
  return truncated(value);
}

}  // namespace hone::custom
