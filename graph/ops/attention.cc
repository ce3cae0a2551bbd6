#include "graph/ops/attention.h"

#include "graph/ops/rules.h"

namespace hone::graph {
namespace {

Term attention_kernel(const Site& site) {
  const Workload workload = attention_of(site.node);
  std::map<Role, Term> operands = {
      {Role::query, site[0]}, {Role::key, site[1]}, {Role::value, site[2]}};
  if (site.has(3)) operands[Role::mask] = site[3];
  return kernel(workload, operands, workload.get<Attention>().shape_of(Role::output));
}

}  // namespace

bool take_mask(Attention& attention, Mask kind, Shape shape, const Shape& frame) {
  if (shape.empty() || shape.size() > frame.size() || shape.back() != attention.kv) return false;
  shape.insert(shape.begin(), frame.size() - shape.size(), 1);
  const size_t heads = frame.size() - 3;
  const Shape own = {product(shape, 0, heads), shape[heads], shape[heads + 1]};
  const Shape full = {attention.batch, attention.heads, attention.q};
  for (size_t axis = 0; axis < own.size(); ++axis) {
    if (own[axis] != 1 && own[axis] != full[axis]) return false;
    if (full[axis] > 1) attention.mask_axes[axis] = own[axis] > 1;
  }
  attention.mask = kind;
  return true;
}

Workload attention_of(const Node& node) {
  const Value& query = node.shaped(0);
  const Value& key = node.shaped(1);
  const Value& value = node.shaped(2);
  const auto misfit = [&] {
    reject("its queries of {}, keys of {} and values of {} do not fit, or differ in type",
           shape_text(query.shape.value()), shape_text(key.shape.value()),
           shape_text(value.shape.value()));
  };
  if (query.rank() != 4 || key.rank() != 4 || value.rank() != 4) misfit();
  const Shape& shape = query.shape.value();
  Attention own{.batch = shape[0],
                .heads = shape[1],
                .kv_heads = key.shape.value()[1],
                .q = shape[2],
                .kv = key.shape.value()[2],
                .dim = shape[3],
                .value_dim = value.shape.value()[3],
                .scale = static_cast<float>(node.real("scale", usual_scale(shape[3]))),
                .softcap = static_cast<float>(node.real("softcap", 0)),
                .is_causal = node.integer("is_causal", 0) != 0};
  if (key.shape != own.shape_of(Role::key) || value.shape != own.shape_of(Role::value) ||
      key.type != query.type || value.type != query.type)
    misfit();
  if (!query.element()) reject("Hone has no kernels for {}", type_text(query.type));
  if (const Value* mask = node.input(3)) {
    if ((mask->type != Type::boolean && mask->type != query.type) ||
        !take_mask(own, mask->type == Type::boolean ? Mask::boolean : Mask::real,
                   node.shaped(3).shape.value(), {own.batch, own.heads, own.q, own.kv}))
      reject("its mask of {} {} does not fit", type_text(mask->type),
             shape_text(mask->shape.value()));
  }
  const Element element = query.element().value();
  return {.attributes = own, .dtype = {element, element}, .out = element};
}

Rules attention_rules() {
  return {{"hone.Attention", "is_causal scale softcap", attention_kernel}};
}

}  // namespace hone::graph
