#include "graph/ops/rules.h"

#include <algorithm>

namespace hone::graph {
namespace {

const std::map<std::string, Rule>& all_rules() {
  static const std::map<std::string, Rule> rules = [] {
    std::map<std::string, Rule> all;
    for (const auto some :
         {activation_rules, attention_rules, block_rules, constant_rules, einsum_rules,
          elementwise_rules, indexing_rules, movement_rules, norm_rules, pool_rules, product_rules,
          quantisation_rules, reduction_rules, resize_rules, shape_rules}) {
      for (const Rule& rule : some()) all.emplace(rule.op, rule);
    }
    return all;
  }();
  return rules;
}

}  // namespace

Term Site::operator[](size_t index) const {
  if (!has(index)) reject("it lacks input {}", index + 1);
  return inputs[index];
}

size_t Site::axis(const char* key, int64_t fallback) const {
  return axis_among(node.integer(key, fallback), (*this)[0]->rank());
}

double Site::number(const char* what, size_t index) const {
  const Values numbers = node.reals(what, index).value_or(Values{});
  if (numbers.size() != 1) reject("its {} is not one number", what);
  return numbers[0];
}

std::vector<Term> expand(const Node& node, const std::vector<Term>& inputs, Terms& terms) try {
  const auto rule = all_rules().find(node.op);
  if (rule == all_rules().end()) reject("Hone has no rule for its output's shape");
  return rule->second.expand({node, inputs, terms}).terms;
} catch (const std::out_of_range&) {
  reject("its inputs have too few axes or numbers");
}

Term expand_as(const std::string& op, const Site& site, const std::vector<Term>& inputs,
               int opset) {
  Node other = site.node;
  other.op = op;
  other.opset = opset;
  return expand(other, inputs, site.terms).at(0);
}

std::string unknown_attribute(const Node& node, const std::string& attributes) {
  const std::vector<std::string> known = split_words(attributes);
  for (const auto& [key, attribute] : node.attributes) {
    // Tools keep notes of their own under names that start so.
    if (std::ranges::count(known, key) == 0 && !key.starts_with("__"))
      return fmt::format("Hone does not know its attribute {}", printable(key));
  }
  return "";
}

std::string refusal_by_name(const Node& node) {
  if (!node.refusal.empty()) return node.refusal;
  if (node.has_subgraph) return "Hone runs no loops, and no branch whose condition is not constant";
  const auto rule = all_rules().find(node.op);
  if (rule == all_rules().end() || !rule->second.runs)
    return "Hone has no kernels for this operator";
  return unknown_attribute(node, rule->second.attributes);
}

std::function<Outputs(const Site&)> in_float32(std::function<Outputs(const Site&)> rule) {
  return [rule = std::move(rule)](const Site& site) {
    Site wide = site;
    for (Term& input : wide.inputs) input = input ? widened(input) : input;
    Outputs outputs = rule(wide);
    if (is_half(site[0]->type)) outputs.terms[0] = cast(outputs.terms[0], site[0]->type);
    return outputs;
  };
}

}  // namespace hone::graph
