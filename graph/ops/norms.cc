// The normalisations. A variance is the mean square of the differences from the mean, which keeps
// its digits where the mean is large.
#include "graph/ops/rules.h"

namespace hone::graph {
namespace {

struct Standardised {
  Term values;
  Term mean;
  Term inverse_deviation;
};

double epsilon_of(const Site& site) { return site.node.real("epsilon", 1e-5); }

Term inverse_root(Term x) { return 1 / apply(Function::sqrt, x); }

Standardised standardised(Term x, const Shape& axes, double epsilon) {
  const Term centre = mean(x, axes);
  const Term difference = x - centre;
  const Term inverse = inverse_root(mean(difference * difference, axes) + epsilon);
  return {difference * inverse, centre, inverse};
}

Term by_root_mean_square(Term x, const Shape& axes, double epsilon) {
  return x * inverse_root(mean(x * x, axes) + epsilon);
}

Term for_channels(Term list, Term x) {
  return broadcast(along_axis(cast(list, x->type), 1, x->rank()), x->shape);
}

Shape last_axes(const Site& site) {
  return counting(static_cast<int64_t>(site.axis("axis", -1)), site[0]->rank());
}

Term scaled_by_inputs(const Site& site, Term x, size_t scale) {
  const Term result = x * broadcast(cast(site[scale], x->type), x->shape);
  return site.has(scale + 1) ? result + broadcast(site[scale + 1], x->shape) : result;
}

Term batch_norm(const Site& site) {
  const Term x = site[0];
  if (site.node.integer("training_mode", 0) != 0 || site.node.outputs.size() > 1)
    return site.terms.opaque(x->type, x->shape, "it is in training mode");
  const auto spread = [&](Term parameter) {
    if (x->rank() == 1) return parameter;
    // Before opset 9, there could be a parameter for each element of a sample.
    return parameter->rank() > 1 ? broadcast(parameter, x->shape) : for_channels(parameter, x);
  };
  const auto own = [&](size_t index) { return cast(site[index], x->type); };
  const Term factor = own(1) * inverse_root(own(4) + epsilon_of(site));
  return (x - spread(own(3))) * spread(factor) + spread(own(2));
}

Term instance_norm(const Site& site) {
  const Term x = site[0];
  return standardised(x, counting(2, x->rank()), epsilon_of(site)).values *
             for_channels(site[1], x) +
         for_channels(site[2], x);
}

// In opset 18, the scale and the bias went by group.
Term group_norm(const Site& site) {
  const Term x = site[0];
  const int64_t groups = site.node.integer("num_groups", 0);
  if (groups < 1 || x->shape.at(1) % groups != 0) reject("its num_groups is {}", groups);
  const Shape grouped = {x->shape[0], groups, x->shape[1] / groups, product(x->shape, 2)};
  const auto spread = [&](Term list) {
    return reshape(list, {groups, list->elements() / groups, 1});
  };
  const Term values = standardised(reshape(x, grouped), {2, 3}, epsilon_of(site)).values;
  return reshape(values * spread(site[1]) + spread(site[2]), x->shape);
}

Outputs layer_norm(const Site& site) {
  const auto [values, centre, inverse] = standardised(site[0], last_axes(site), epsilon_of(site));
  return std::vector{scaled_by_inputs(site, values, 1), centre, inverse};
}

Term rms_norm(const Site& site) {
  return scaled_by_inputs(site, by_root_mean_square(site[0], last_axes(site), epsilon_of(site)), 1);
}

Term mean_variance_norm(const Site& site) {
  const Shape axes = site.node.integers("axes").value_or(Shape{0, 2, 3});
  const Term difference = site[0] - mean(site[0], axes);
  return difference / (apply(Function::sqrt, mean(difference * difference, axes)) + 1e-9);
}

// A vector of zeros stays one.
Term lp_norm(const Site& site) {
  const Term x = site[0];
  const int64_t order = site.node.integer("p", 2);
  if (order != 1 && order != 2) reject("its p is {}", order);
  const Term sum = reduce(Function::sum, order == 1 ? apply(Function::abs, x) : x * x,
                          {site.node.integer("axis", -1)});
  const Term length = order == 1 ? sum : apply(Function::sqrt, sum);
  return x / where(apply(Function::eq, length, 0), like(x, 1), length);
}

Term local_response_norm(const Site& site) {
  constexpr int64_t kWidest = 1024;
  const Term x = site[0];
  const int64_t size = site.node.integer("size", 0);
  if (size < 1 || size > kWidest) reject("its size is {}", size);
  const Term squares = padded(x * x, 1, (size - 1) / 2, size / 2, like(x, 0));
  Term sum = slice(squares, 1, 0, x->shape[1]);
  for (int64_t i = 1; i < size; ++i) sum = sum + slice(squares, 1, i, x->shape[1]);
  const Term base =
      sum * (site.node.real("alpha", 1e-4) / static_cast<double>(size)) + site.node.real("bias", 1);
  return x * apply(Function::exp, apply(Function::log, base) * -site.node.real("beta", 0.75));
}

}  // namespace

Rules norm_rules() {
  Rules rules = {{"BatchNormalization", "epsilon momentum spatial training_mode", batch_norm},
                 {"InstanceNormalization", "epsilon", instance_norm},
                 {"GroupNormalization", "epsilon num_groups stash_type", group_norm},
                 {"LayerNormalization", "axis epsilon stash_type", layer_norm},
                 {"RMSNormalization", "axis epsilon stash_type", rms_norm},
                 {"SimplifiedLayerNormalization", "axis epsilon stash_type", rms_norm},
                 {"MeanVarianceNormalization", "axes", mean_variance_norm},
                 {"LpNormalization", "axis p", lp_norm},
                 {"LRN", "alpha beta bias size", local_response_norm}};
  for (Rule& rule : rules) rule.expand = in_float32(rule.expand);
  return rules;
}

}  // namespace hone::graph
