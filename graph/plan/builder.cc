#include "graph/plan/builder.h"

#include <algorithm>
#include <cmath>

#include "graph/evaluate.h"
#include "kernels/runtime/backend.h"
#include "schema/workload_rules.h"
#include "schema/workload_text.h"

namespace hone::graph {

PlanBuilder::PlanBuilder(Plan& plan, bool has_ranges) : plan_(plan), has_ranges_(has_ranges) {
  for (const auto& [home, ports] :
       {std::pair{Home::input, &plan.model->inputs}, {Home::output, &plan.model->outputs}}) {
    for (size_t port = 0; port < ports->size(); ++port)
      plan.buffers.push_back({home, (*ports)[port].tensor.bytes(), port});
  }
}

Shape PlanBuilder::image_order(int64_t rank) const {
  Shape order = counting(0, rank);
  if (chooses("layout", "nhwc")) std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return order;
}

BufferView PlanBuilder::allocate(Type type, Walk walk) {
  int64_t span = 1;
  for (const Factor& factor : walk) span += (factor.size - 1) * factor.stride;
  plan_.buffers.push_back({Home::arena, span * element_bytes(element_of(type).value())});
  return {plan_.buffers.size() - 1, 0, std::move(walk)};
}

BufferView PlanBuilder::output(size_t port) const {
  return {plan_.model->inputs.size() + port, 0,
          dense_walk(plan_.model->outputs[port].tensor.shape)};
}

void PlanBuilder::define(Term term, BufferView view) {
  define(term, Fusion(std::move(view), element_of(term->type).value(), term->shape));
}

Fusion PlanBuilder::value_of(Term term) {
  if (!values_.contains(term->place)) {
    if (term->kind == Kind::input) {
      define(term, BufferView{static_cast<size_t>(term->numbers[0]), 0, dense_walk(term->shape)});
    } else {
      define(term, constant_value(term));
    }
  }
  return values_.at(term->place);
}

// A constant that is repeated is stored once, and a single number becomes a part of the code.
Fusion PlanBuilder::constant_value(Term term) {
  const Element element = element_of(term->type).value();
  if (term->kind == Kind::reshape || term->kind == Kind::broadcast) {
    const Fusion own = value_of(term->operands[0]);
    if (std::optional<Fusion> moved =
            term->kind == Kind::reshape ? own.reshaped(term->shape) : own.repeated(term->shape))
      return *std::move(moved);
  }
  if (term->elements() == 1) {
    const double number = evaluate(term)[0] + (is_float(element) ? -0.0 : 0.0);
    if (is_float(element) || std::abs(number) <= kLargestExactInteger)
      return Fusion::number(number, element, term->shape);
  }
  plan_.buffers.push_back({Home::constant, term->elements() * element_bytes(element), 0, term});
  return {{plan_.buffers.size() - 1, 0, dense_walk(term->shape)}, element, term->shape};
}

PlanStep& PlanBuilder::add_step(const std::string& name, const Workload& workload,
                                std::map<Role, BufferView> operands) {
  try {
    validate(workload);
  } catch (const Error& error) {
    reject("the node '{}' cannot run: {}", printable(name), error.what());
  }
  const int64_t alignment =
      workload.as<Map>() != nullptr ? 1 : backend_of(plan_.backend).plan_alignment();
  const BufferView wanted = operands.at(Role::output);
  PlanStep step{name, workload, to_text(workload)};
  for (auto& [role, view] : operands) {
    const Element element = tensor_of(workload, role).element;
    if (view.offset * element_bytes(element) % alignment != 0) {
      const BufferView given = std::exchange(view, allocate(type_of(element), view.walk));
      if (role != Role::output) copy(name, element, given, view);
    }
    step.operands[role] = {view.buffer, view.offset * element_bytes(element)};
  }
  const size_t number = plan_.steps.size();
  plan_.steps.push_back(std::move(step));
  copy(name, tensor_of(workload, Role::output).element, operands.at(Role::output), wanted);
  return plan_.steps[number];
}

// The two have the same walk. What that repeats is copied once, and nothing is if they are the
// same.
void PlanBuilder::copy(const std::string& name, Element element, BufferView from, BufferView to) {
  if (from == to) return;
  std::erase_if(from.walk, [](const Factor& factor) { return factor.stride == 0; });
  to.walk = from.walk;
  Shape shape;
  for (const Factor& factor : from.walk) shape.push_back(factor.size);
  store(name, Fusion(from, element, shape), to);
}

bool PlanBuilder::add_map(const std::string& name, const Fusion& fusion,
                          const BufferView& destination) {
  const std::optional<Fusion::Computation> computation = fusion.computation(destination.walk);
  if (!computation) return false;
  std::map<Role, BufferView> operands = {{Role::output, destination}};
  for (size_t i = 0; i < computation->inputs.size(); ++i)
    operands[Map::role_of(i)] = computation->inputs[i];
  add_step(name, workload_of(computation->map), operands);
  return true;
}

Fusion PlanBuilder::copied(const std::string& name, const Fusion& fusion, const Walk& walk) {
  const BufferView view = allocate(type_of(fusion.element()), walk);
  if (!add_map(name, fusion, view)) reject("the node '{}' has too many axes", printable(name));
  return {view, fusion.element(), fusion.shape()};
}

// Two layouts whose factors do not fit each other both fit a dense one.
void PlanBuilder::store(const std::string& name, const Fusion& fusion,
                        const BufferView& destination) {
  if ((fusion.view() != nullptr && *fusion.view() == destination) ||
      add_map(name, fusion, destination))
    return;
  const Walk dense = dense_walk(fusion.shape());
  if (fusion.view() != nullptr && fusion.view()->walk == dense)
    reject("the node '{}' has too many axes", printable(name));
  store(name, copied(name, fusion, fusion.view() != nullptr ? dense : fusion.natural_walk()),
        destination);
}

void PlanBuilder::compute(Term term) {
  const Fusion fusion = value_of(term);
  if (fusion.view() == nullptr && !fusion.as_number())
    define(term, copied(term->origin, fusion, fusion.natural_walk()));
}

BufferView PlanBuilder::laid_out(Term term, const Walk& walk) {
  const Fusion fusion = value_of(term);
  if (fusion.view() != nullptr && fusion.view()->walk == walk) return *fusion.view();
  for (auto [copy, end] = copies_.equal_range(term->place); copy != end; ++copy) {
    if (copy->second.walk == walk) return copy->second;
  }
  const BufferView copy = copies_.emplace(term->place, allocate(term->type, walk))->second;
  store(term->origin, fusion, copy);
  return copy;
}

}  // namespace hone::graph
