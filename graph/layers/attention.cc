#include "graph/layers/attention.h"

#include <algorithm>
#include <utility>

#include "graph/ops/attention.h"
#include "schema/workload_rules.h"

namespace hone::graph {
namespace {

constexpr size_t kMostAttentionNodes = 24;
// A factor of the queries or the keys may go on the scores instead, if it is at most this far
// from 1.
constexpr double kMostMovedScale = 64;

// A node that only asks for a value's shape does not keep it alive.
int64_t running_readers(const Value& value) {
  return (value.is_output ? 1 : 0) + std::ranges::count_if(value.readers, [](const Node* node) {
           return !node->output().data;
         });
}

Shape matrix_of(const Value& value) {
  return {value.shape.value().end() - 2, value.shape.value().end()};
}
Shape leading_axes(const Value& value) {
  return {value.shape.value().begin(), value.shape.value().end() - 2};
}

// Tells whether the node leaves each matrix as it is, but for rounding.
bool passes_matrices(const Node& node) {
  const Value* input = node.input(0);
  if (input == nullptr || !input->shape || input->rank() < 2 || node.output().rank() < 2 ||
      !node.output().refusal.empty() || !is_real(input->type))
    return false;
  return node.op == "Identity" || node.op == "Dropout" || node.op == "Cast" ||
         (node.op == "Reshape" && matrix_of(*input) == matrix_of(node.output()));
}

// This goes back from the second product, and takes in each node that it passes.
struct Trail {
  const Value* value;
  std::vector<const Node*> nodes;
  double scale = 1;
  const Value* mask = nullptr;
  std::vector<const Value*> biases;  // These are added to the scores beside a float mask.
  Mask kind = Mask::none;
  Shape frame;  // The scores have this shape where the mask meets them.
  double fill = -HUGE_VAL;
  EmptyRows empty = EmptyRows::nan;

  // Gives the producer of the value if nothing else needs that, after any that change nothing.
  const Node* next(int64_t readers = 1) {
    for (; value->producer != nullptr && !value->data && running_readers(*value) == readers &&
           nodes.size() < kMostAttentionNodes;
         readers = 1) {
      if (!passes_matrices(*value->producer)) return value->producer;
      pass(0);
    }
    return nullptr;
  }
  bool is_at(const char* op, int64_t readers = 1) {
    const Node* node = next(readers);
    return node != nullptr && node->op == op && node->output().refusal.empty();
  }
  void pass(size_t input) { value = nodes.emplace_back(value->producer)->inputs.at(input); }

  // PyTorch's exporter turns the NaN of an empty row into zeros.
  bool pass_softmax() {
    int64_t readers = 1;
    if (is_at("Where")) {
      const Node& choice = *value->producer;
      const Node* test = choice.inputs[0]->producer;
      if (test == nullptr || test->op != "IsNaN" || test->input(0) != choice.input(2) ||
          choice.inputs[1]->scalar() != 0 || running_readers(*choice.inputs[0]) != 1)
        return false;
      nodes.push_back(test);
      pass(2);
      empty = EmptyRows::zero;
      readers = 2;
    }
    if (!is_at("Softmax", readers)) return false;
    const Node& softmax = *value->producer;
    const int64_t rank = value->rank();
    if (std::cmp_not_equal(axis_among(softmax.integer("axis", softmax.opset < 13 ? 1 : -1), rank),
                           rank - 1))
      return false;
    pass(0);
    return true;
  }

  // Takes in a multiplication or a division by a number, and tells whether there was one.
  bool pass_factor(double most) {
    if (value->producer == nullptr || running_readers(*value) != 1 ||
        nodes.size() >= kMostAttentionNodes)
      return false;
    const Node& node = *value->producer;
    if ((node.op != "Mul" && node.op != "Div") || node.inputs.size() != 2) return false;
    const size_t own = node.op == "Mul" && node.inputs[0]->scalar() ? 1 : 0;
    const double number = node.inputs[1 - own]->scalar().value_or(0);
    if (!(number >= 1 / most && number <= most) || node.inputs[own]->shape != value->shape)
      return false;
    scale *= node.op == "Mul" ? number : 1 / number;
    pass(own);
    return true;
  }

  bool reaches_product() {
    while (next() != nullptr && pass_factor(kMostMovedScale * kMostMovedScale)) {
    }
    return is_at("MatMul");
  }

  // Either input of an Add, or either choice of a Where, may be the scores.
  bool pass_mask_to_product() {
    const bool chooses = mask == nullptr && is_at("Where");
    if (!chooses && !is_at("Add")) return reaches_product();
    const Node& node = *value->producer;
    for (const size_t own : {0, 1}) {
      Trail tried = *this;
      const size_t first = chooses ? 1 : 0;
      const Value* other = node.inputs.at(first + 1 - own);
      if (mask != nullptr) tried.biases.push_back(mask);
      tried.frame = mask != nullptr ? frame : value->shape.value();
      tried.mask = chooses ? node.inputs[0] : other;
      tried.kind = !chooses ? Mask::real : own == 0 ? Mask::boolean : Mask::inverse;
      if (chooses) tried.fill = other->scalar().value_or(NAN);
      tried.pass(first + own);
      if (tried.value->shape != tried.frame || !(tried.fill < HUGE_VAL) ||
          !(chooses ? tried.reaches_product() : tried.pass_mask_to_product()))
        continue;
      *this = std::move(tried);
      return true;
    }
    return false;
  }

  const Value& without_factor(const Value& factor) {
    value = &factor;
    pass_factor(kMostMovedScale);
    return *value;
  }
};

// Exporters join the batch and the heads into one axis just before the product.
Shape frame_of_queries(const Value& query) {
  const Node* node = query.producer;
  const bool is_joined =
      query.rank() == 3 && node != nullptr && node->op == "Reshape" && passes_matrices(*node);
  return is_joined ? node->shaped(0).shape.value() : query.shape.value();
}

// Keys and values have the queries' leading axes, of which the last ones may be 1 for all of a
// group.
int64_t group_of(const Value& cached, const Shape& leading) {
  Shape own = leading_axes(cached);
  if (own.size() > leading.size()) return 0;
  own.insert(own.begin(), leading.size() - own.size(), 1);
  const size_t same = std::ranges::mismatch(own, leading).in1 - own.begin();
  return product(own, same) == 1 ? product(leading, same) : 0;
}

std::optional<AttentionLayer> spelt_attention(const Node& last) {
  const Value& weights = last.shaped(0);
  const Value& value = last.shaped(1);
  if (weights.rank() < 2 || value.rank() < 2 || !last.output().refusal.empty()) return std::nullopt;
  Trail trail{&weights, {&last}};
  if (!trail.pass_softmax() || !trail.pass_mask_to_product()) return std::nullopt;
  const Node& first = *trail.nodes.emplace_back(trail.value->producer);
  const Value& query = trail.without_factor(first.shaped(0));
  const Value& key = trail.without_factor(first.shaped(1));
  if (query.rank() < 2 || key.rank() < 2 || query.type != value.type || !query.element() ||
      leading_axes(query) != leading_axes(first.output()) ||
      (trail.kind == Mask::real && trail.mask->type != query.type))
    return std::nullopt;
  const int64_t group = group_of(key, leading_axes(query));
  Shape frame = trail.mask != nullptr ? trail.frame : frame_of_queries(query);
  Shape mask_shape = trail.mask != nullptr ? trail.mask->shape.value() : Shape{};
  for (const Value* bias : trail.biases) {
    if (bias->type != query.type) return std::nullopt;
    const Shape& own = bias->shape.value();
    mask_shape.insert(mask_shape.begin(),
                      std::max(own.size(), mask_shape.size()) - mask_shape.size(), 1);
    std::transform(own.rbegin(), own.rend(), mask_shape.rbegin(), mask_shape.rbegin(),
                   std::ranges::max);
  }
  // Without an axis of heads there is one.
  for (; frame.size() < 4; frame.insert(frame.end() - 2, 1)) {
    if (mask_shape.size() > 2) mask_shape.insert(mask_shape.end() - 2, 1);
  }
  Attention own{.batch = product(frame, 0, frame.size() - 3),
                .heads = frame[frame.size() - 3],
                .q = matrix_of(query)[0],
                .kv = matrix_of(key)[1],
                .dim = matrix_of(query)[1],
                .value_dim = matrix_of(value)[1],
                .scale = static_cast<float>(trail.scale),
                .fill = static_cast<float>(trail.fill),
                .empty = trail.empty};
  if (group == 0 || group != group_of(value, leading_axes(weights)) || own.heads % group != 0 ||
      (trail.mask != nullptr && !take_mask(own, trail.kind, mask_shape, frame)))
    return std::nullopt;
  own.kv_heads = own.heads / group;
  // The exporter has rounded the usual scale, or its root.
  if (std::abs(own.scale / usual_scale(own.dim) - 1) < 0x1p-22) own.scale = usual_scale(own.dim);
  const Element element = query.element().value();
  AttentionLayer found{
      {.workload = {.attributes = own, .dtype = {element, element}, .out = element},
       .name = last.name,
       .operands = {{Role::query, {query.name, query.data}},
                    {Role::key, {key.name, key.data, true}},
                    {Role::value, {value.name, value.data}}}},
      trail.nodes};
  if (trail.mask != nullptr)
    found.layer.operands[Role::mask] = {trail.mask->name, trail.mask->data};
  for (const Value* bias : trail.biases) {
    found.layer.operands[Role::mask].data = nullptr;
    found.layer.operands[Role::mask].addends.push_back(bias->name);
  }
  // A constant is handed over as the kernel takes it.
  if (key.data) {
    found.layer.operands[Role::key] = {
        "", [&key, own] {
          return strided(key.data(), {key.elements() / own.dim / own.kv, own.kv, own.dim},
                         {own.dim * own.kv, 1, own.kv});
        }};
  }
  try {
    validate(found.layer.workload);
  } catch (const Error&) {
    return std::nullopt;  // Its products are then layers of their own.
  }
  return found;
}

}  // namespace

std::optional<AttentionLayer> attention_ending_at(const Node& node) {
  if (node.op == "MatMul") return spelt_attention(node);
  if (node.op != "hone.Attention") return std::nullopt;
  AttentionLayer found{{.workload = attention_of(node), .name = node.name}, {&node}};
  validate(found.layer.workload);
  size_t index = 0;
  for (const Role role : {Role::query, Role::key, Role::value, Role::mask}) {
    if (const Value* input = node.input(index++))
      found.layer.operands[role] = {input->name, input->data};
  }
  return found;
}

}  // namespace hone::graph
