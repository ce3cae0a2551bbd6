#include "graph/ranges/ranged_plan.h"

#include <algorithm>

#include "graph/evaluate.h"
#include "schema/ops/map.h"
#include "schema/strides.h"
#include "schema/workload_text.h"

namespace hone::graph {
namespace {

constexpr double kLargestCount = 1 << 22;

template <class Pick>
auto across(const std::vector<Plan>& plans, Pick pick) {
  std::vector<decltype(pick(plans[0]))> all;
  all.reserve(plans.size());
  for (const Plan& plan : plans) all.push_back(pick(plan));
  return all;
}

template <class Action>
void for_node(const std::string& name, Action action) try {
  action();
} catch (const Error& error) {
  fail(error.kind(), "the node '{}' cannot run on a range of sizes: {}", printable(name),
       error.what());
}

bool have_same_operands(const PlanStep& a, const PlanStep& b) {
  const auto same_place = [](const auto& one, const auto& other) {
    return one.first == other.first && one.second.buffer == other.second.buffer;
  };
  return a.name == b.name && &a.workload.op() == &b.workload.op() &&
         std::ranges::equal(a.operands, b.operands, same_place) &&
         a.constants.size() == b.constants.size();
}

void require_same_steps(const std::vector<Plan>& plans) {
  for (const Plan& plan : plans) {
    const auto [own, other] = std::ranges::mismatch(plans[0].steps, plan.steps, have_same_operands);
    if (own == plans[0].steps.end() && other == plan.steps.end() &&
        plan.buffers.size() == plans[0].buffers.size())
      continue;
    for_node(own != plans[0].steps.end() ? own->name : plan.steps.back().name,
             [] { reject("it takes other steps at some sizes than at others"); });
  }
}

// This is how a constant at the smaller sizes lies in the one at the largest.
enum class Part { start, corner };

Part part_in_largest(const std::vector<Term>& terms, bool may_vary) {
  const Term largest = terms[0];
  const auto has_its_shape = [&](Term term) { return term->shape == largest->shape; };
  if (std::ranges::all_of(terms, has_its_shape) && largest->elements() > kMostEagerElements &&
      !may_vary)
    return Part::start;
  const Values whole = evaluate(largest);
  const auto same = [](double a, double b) {
    return std::bit_cast<uint64_t>(a) == std::bit_cast<uint64_t>(b);
  };
  bool are_starts = true;
  bool are_corners = true;
  for (const Term term : std::span(terms).subspan(1)) {
    const Values own = evaluate(term);
    are_starts &=
        std::ranges::equal(std::span(own).first(std::min(own.size(), whole.size())),
                           std::span(whole).first(std::min(own.size(), whole.size())), same);
    are_corners &= term->rank() == largest->rank();
    if (!are_corners) continue;
    Shape common = term->shape;
    std::ranges::transform(common, largest->shape, common.begin(), std::ranges::min);
    are_corners = std::ranges::equal(strided(own, common, dense_strides(term->shape)),
                                     strided(whole, common, dense_strides(largest->shape)), same);
  }
  if (!are_starts && !are_corners)
    reject("its constant of {} changes with the sizes, and is not just cut from the largest",
           shape_text(largest->shape));
  return are_starts ? Part::start : Part::corner;
}

// A step before the first reader cuts the corner out, such as that of a causal mask.
void cut_corner_on_each_run(std::vector<Plan>& plans, size_t buffer, size_t reader) {
  const PlanBuffer largest = plans[0].buffers[buffer];
  for (Plan& plan : plans) {
    const Shape shape = plan.buffers[buffer].constant->shape;
    const Map copy{.sizes = shape,
                   .is_reduced = std::vector<bool>(shape.size()),
                   .inputs = {{element_of(largest.constant->type).value(),
                               map_strides(largest.constant->shape)}},
                   .out_strides = map_strides(shape)};
    plan.buffers.push_back(largest);
    plan.buffers[buffer] = {Home::arena, plan.buffers[buffer].bytes};
    plan.steps.insert(
        plan.steps.begin() + static_cast<int64_t>(reader),
        {.name = largest.constant->origin,
         .workload = workload_of(copy),
         .operands = {{Map::role_of(0), {plan.buffers.size() - 1}}, {Role::output, {buffer}}}});
  }
}

void settle_constants(std::vector<Plan>& plans) {
  const bool may_vary = plans[0].model->samples->has_varying_floats;
  std::vector<bool> is_settled(plans[0].buffers.size());
  for (size_t i = 0; i < plans[0].steps.size(); ++i) {
    const PlanStep step = plans[0].steps[i];
    for_node(step.name, [&] {
      for (const auto& entry : step.constants) {
        const auto own = [&](const Plan& plan) { return plan.steps[i].constants.at(entry.first); };
        if (part_in_largest(across(plans, own), may_vary) != Part::start)
          reject("its weights change with the sizes");
      }
      for (const auto& entry : step.operands) {
        const size_t buffer = entry.second.buffer;
        if (plans[0].buffers[buffer].home != Home::constant || is_settled[buffer]) continue;
        is_settled[buffer] = true;
        const auto own = [&](const Plan& plan) { return plan.buffers[buffer].constant; };
        if (part_in_largest(across(plans, own), may_vary) == Part::corner)
          cut_corner_on_each_run(plans, buffer, i++);
      }
    });
  }
}

// Makes a step of constants the map's last input, which is one number.
void turn_into_input(Map& map, size_t step) {
  const size_t first = map.inputs.size();
  map.inputs.push_back({map.steps[step].element, Shape(map.sizes.size())});
  map.steps.erase(map.steps.begin() + static_cast<int64_t>(step));
  for (Map::Step& each : map.steps) {
    for (size_t& value : std::span(each.operands).first(arity_of(each.function)))
      value = value == first + step                    ? first
              : value >= first && value < first + step ? value + 1
                                                       : value;
  }
}

// A mean divides by a count, which is then read from a table of whole numbers.
void read_counts_from_tables(std::vector<Plan>& plans, size_t place) {
  const auto map_of = [&](const Plan& plan) { return plan.steps[place].workload.as<Map>(); };
  if (map_of(plans[0]) == nullptr) return;
  for (size_t step = map_of(plans[0])->steps.size(); step-- > 0;) {
    const Values numbers = across(plans, [&](const Plan& plan) {
      const std::vector<Map::Step>& steps = map_of(plan)->steps;
      return steps.size() == map_of(plans[0])->steps.size() ? steps[step].number : NAN;
    });
    const auto is_count = [](double number) {
      return number >= 0 && number <= kLargestCount && number == std::floor(number);
    };
    if (!std::ranges::all_of(numbers, is_count) ||
        std::ranges::min(numbers) == std::ranges::max(numbers))
      continue;
    const Element element = map_of(plans[0])->steps[step].element;
    const auto count = static_cast<int64_t>(std::ranges::max(numbers)) + 1;
    const Term table = plans[0].model->terms->ramp(type_of(element), 1, 0, count);
    for (size_t i = 0; i < plans.size(); ++i) {
      PlanStep& own = plans[i].steps[place];
      Map& map = *own.workload.attributes.as<Map>();
      own.operands[Map::role_of(map.inputs.size())] = {
          plans[i].buffers.size(), std::llround(numbers[i]) * element_bytes(element)};
      plans[i].buffers.push_back({Home::constant, count * element_bytes(element), 0, table});
      turn_into_input(map, step);
    }
  }
}

void merge_step(std::vector<Plan>& plans, size_t place) {
  read_counts_from_tables(plans, place);
  Formulas& formulas = plans[0].formulas;
  PlanStep& step = plans[0].steps[place];
  std::vector<int> slots;
  step.workload = ranged_workload(
      across(plans, [&](const Plan& plan) { return plan.steps[place].workload; }), formulas, slots);
  step.text = to_text(step.workload);
  if (!slots.empty()) step.first_size = formulas.run_of(slots);
  for (auto& entry : step.operands) {
    const Shape offsets = across(
        plans, [&](const Plan& plan) { return plan.steps[place].operands.at(entry.first).offset; });
    if (std::ranges::min(offsets) == std::ranges::max(offsets)) continue;
    const std::optional<int> slot = formulas.fit(offsets);
    if (!slot || formulas.ends_of(*slot).first < 0 || formulas.ends_of(*slot).second != offsets[0])
      reject("Hone finds no formula that grows with the sizes for the place of its {}",
             name(entry.first));
    entry.second = {entry.second.buffer, 0, *slot};
  }
}

}  // namespace

Plan plan_for_ranges(std::vector<Plan> plans) {
  require_same_steps(plans);
  settle_constants(plans);
  plans[0].formulas = plans[0].model->samples->formulas;
  for (size_t place = 0; place < plans[0].steps.size(); ++place)
    for_node(plans[0].steps[place].name, [&] { merge_step(plans, place); });
  return std::move(plans[0]);
}

}  // namespace hone::graph
