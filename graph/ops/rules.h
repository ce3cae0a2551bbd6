// The operators of a model. Each has one rule, which writes it in terms of the primitives of
// graph/term.h. docs/models.md lists them.
#pragma once

#include "graph/node.h"
#include "graph/term.h"

namespace hone::graph {

// Gives a term for each of the node's first outputs. An input that is left out is a null term.
// Throws, with the reason, if their shapes cannot be told.
std::vector<Term> expand(const Node& node, const std::vector<Term>& inputs, Terms& terms);

// Says why the node cannot run whatever its inputs are, or is empty.
std::string refusal_by_name(const Node& node);

// Does the same for an attribute that is not among these, which have spaces between.
std::string unknown_attribute(const Node& node, const std::string& attributes);

// This is a node as its rule sees it.
struct Site {
  // Throws if the node lacks the input.
  Term operator[](size_t index) const;
  bool has(size_t index) const { return index < inputs.size() && inputs[index]; }
  // Reads an attribute that names an axis of the first input.
  size_t axis(const char* key, int64_t fallback) const;
  // Gives the one number of an input that has to be a constant.
  double number(const char* what, size_t index) const;

  const Node& node;
  std::vector<Term> inputs;
  Terms& terms;
};

struct Outputs {
  Outputs(Term only) : terms{only} {}                        // NOLINT(google-explicit-constructor)
  Outputs(std::vector<Term> all) : terms(std::move(all)) {}  // NOLINT(google-explicit-constructor)

  std::vector<Term> terms;
};

struct Rule {
  std::string op;
  std::string attributes;  // It knows these, with spaces between. Any other is refused.
  std::function<Outputs(const Site&)> expand;
  bool runs = true;  // Else it gives only shapes.
};
using Rules = std::vector<Rule>;

// The rule then works on float32 in place of halves, and its first result is rounded once.
std::function<Outputs(const Site&)> in_float32(std::function<Outputs(const Site&)> rule);

// Each file of this folder has some rules.
Rules activation_rules();
Rules attention_rules();
Rules block_rules();
Rules constant_rules();
Rules einsum_rules();
Rules elementwise_rules();
Rules indexing_rules();
Rules movement_rules();
Rules norm_rules();
Rules pool_rules();
Rules product_rules();
Rules quantisation_rules();
Rules reduction_rules();
Rules resize_rules();
Rules shape_rules();

// These serve the rules of other files too.
Term matmul(Term a, Term b);
// These give the sums of products of 8-bit values less their zero points, which may be null.
Term integer_convolution(const Site& site, Term x, Term x_zero, Term w, Term w_zero);
Term integer_matmul(Term a, Term a_zero, Term b, Term b_zero);
Term padded(Term x, size_t axis, int64_t before, int64_t after, Term fill);
Term gelu(Term x, bool by_tanh);
// Expands the site's node as another operator, on other inputs.
Term expand_as(const std::string& op, const Site& site, const std::vector<Term>& inputs, int opset);

}  // namespace hone::graph
