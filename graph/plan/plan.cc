// Goes through a model's terms in order. Rearranging costs nothing, elementwise work and reductions
// pile up in a Fusion, and everything else becomes a step.
#include "graph/plan/plan.h"

#include <algorithm>
#include <cmath>

#include "graph/plan/kernel_steps.h"
#include "graph/ranges/ranged_plan.h"
#include "kernels/runtime/backend.h"
#include "schema/workload_rules.h"

namespace hone::graph {
namespace {

// Attention divides its scores by a number. They are rounded sums, so its inverse serves as well.
std::optional<Fusion> scaled_scores(Term term, const std::vector<Fusion>& operands) {
  if (term->kind != Kind::apply || term->function != Function::div || term->type != Type::f32)
    return std::nullopt;
  Term scores = term->operands[0];
  while (scores->kind == Kind::reshape) scores = scores->operands[0];
  const double inverse = nearest_in(Element::f32, 1 / operands[1].as_number().value_or(0));
  if (scores->kind != Kind::kernel || scores->workload.weights != Weights::dynamic ||
      !std::isnormal(static_cast<float>(inverse)))
    return std::nullopt;
  return Fusion::applied(Function::mul, Element::f32,
                         {operands[0], Fusion::number(inverse, Element::f32, term->shape)});
}

std::optional<Fusion> fused(Term term, const std::vector<Fusion>& operands) {
  if (std::optional<Fusion> scaled = scaled_scores(term, operands)) return scaled;
  const Fusion& first = operands[0];
  switch (term->kind) {
    case Kind::reshape: return first.reshaped(term->shape);
    case Kind::transpose: return first.transposed(term->numbers);
    case Kind::slice:
      return first.sliced(term->numbers[0], term->numbers[1], term->shape[term->numbers[0]],
                          term->numbers[2]);
    case Kind::broadcast: return first.repeated(term->shape);
    case Kind::reduce: return first.reduced(term->function, term->shape);
    default: return Fusion::applied(term->function, element_of(term->type).value(), operands);
  }
}

// What stands in the way is first computed, an operand at a time, and at last made dense.
Fusion fuse_or_compute(Term term, PlanBuilder& builder) {
  const size_t count = term->operands.size();
  for (size_t attempt = 0;; ++attempt) {
    std::vector<Fusion> operands;
    for (const Term operand : term->operands) operands.push_back(builder.value_of(operand));
    if (std::optional<Fusion> fusion = fused(term, operands)) return *std::move(fusion);
    if (attempt == 2 * count) reject("the node '{}' has too many axes", printable(term->origin));
    const Term operand = term->operands[attempt % count];
    if (attempt < count) {
      builder.compute(operand);
    } else if (!operands[attempt % count].as_number()) {
      builder.define(operand, builder.laid_out(operand, dense_walk(operand->shape)));
    }
  }
}

void add_concat(Term term, PlanBuilder& builder, Destinations& destinations) {
  const Term largest = std::ranges::max(
      term->operands, {}, [](Term part) { return part->is_constant ? 0 : part->elements(); });
  const std::optional<Shape> strides =
      strides_of(builder.value_of(largest).natural_walk(), largest->shape);
  const BufferView whole = destinations.of_concat(term, strides ? memory_order(*strides) : Shape{});
  for (size_t part = 0; part < term->operands.size(); ++part)
    builder.store(term->origin, builder.value_of(term->operands[part]), part_of(term, whole, part));
  builder.define(term, whole);
}

// A shared value goes straight to where a Concat or the caller wants it, if one does.
void compute_for_all(Term term, PlanBuilder& builder, Destinations& destinations) {
  const Fusion fusion = builder.value_of(term);
  const std::optional<Shape> strides = strides_of(fusion.natural_walk(), term->shape);
  const std::optional<BufferView> wish =
      destinations.wish(term, strides ? memory_order(*strides) : Shape{});
  if (!wish) return builder.compute(term);
  builder.store(term->origin, fusion, *wish);
  builder.define(term, *wish);
}

Config settled(const Config& choices) {
  Config all;
  for (const auto& [knob, values] : plan_knobs()) {
    const bool is_known =
        choices.contains(knob) && std::ranges::count(values, choices.at(knob)) > 0;
    all[knob] = is_known ? choices.at(knob) : values[0];
  }
  return all;
}

Plan plan_at_fixed_sizes(std::shared_ptr<const Lowered> model, const Config& choices,
                         BackendId backend, bool has_ranges) {
  Plan plan{std::move(model), settled(choices), backend};
  const Readers readers(*plan.model);
  PlanBuilder builder(plan, has_ranges);
  Destinations destinations(*plan.model, readers, builder);
  for (const Term term : readers.terms()) {
    if (term->kind == Kind::input) continue;
    if (term->kind == Kind::opaque)
      reject("the node '{}' cannot run: {}", printable(term->origin), term->reason);
    if (term->kind == Kind::concat) {
      add_concat(term, builder, destinations);
    } else if (term->kind == Kind::kernel || term->kind == Kind::gather) {
      add_kernel_step(term, builder, destinations);
    } else {
      builder.define(term, fuse_or_compute(term, builder));
    }
    if (readers.is_shared(term) && !builder.value_of(term).is_cheap())
      compute_for_all(term, builder, destinations);
  }
  for (size_t port = 0; port < plan.model->results.size(); ++port) {
    const Term result = plan.model->results[port];
    if (result->elements() > 0)
      builder.store(result->origin, builder.value_of(result), builder.output(port));
  }
  return plan;
}

}  // namespace

std::vector<CountedWorkload> Plan::workloads() const {
  std::vector<CountedWorkload> all(steps.size());
  std::ranges::transform(steps, all.begin(),
                         [](const PlanStep& step) { return CountedWorkload{step.workload}; });
  return merged(all);
}

const std::vector<Knob>& plan_knobs() {
  static const std::vector<Knob> knobs = {{"scales", {"fused", "apart"}},
                                          {"planes", {"read", "copied"}},
                                          {"concat", {"in_place", "copied"}},
                                          {"pitch", {"dense", "padded"}},
                                          {"layout", {"nhwc", "nchw"}}};
  return knobs;
}

std::shared_ptr<const Plan> make_plan(std::shared_ptr<const Lowered> model, const Config& choices,
                                      BackendId backend) {
  if (model->samples && !is_host(backend))
    reject("a model with a range runs only on a CPU; for {}, give each size one value",
           name(backend));
  if (!model->samples)
    return std::make_shared<Plan>(plan_at_fixed_sizes(std::move(model), choices, backend, false));
  std::vector<Plan> plans = {plan_at_fixed_sizes(model, choices, backend, true)};
  for (const std::shared_ptr<const Lowered>& other : model->others)
    plans.push_back(plan_at_fixed_sizes(other, choices, backend, true));
  return std::make_shared<Plan>(plan_for_ranges(std::move(plans)));
}

}  // namespace hone::graph
