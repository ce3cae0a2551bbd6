#include "kernels/custom/space.h"

#include <algorithm>
#include <list>
#include <mutex>

namespace hone::custom {
namespace {

constexpr int64_t kMostStepsOfAll = 300'000'000;
constexpr size_t kMostRemembered = 8;

// Shared by the constraints of one space.
struct Judge {
  std::shared_ptr<const Definition> definition;
  std::mutex mutex;
  Steps steps{kMostStepsOfAll};
  List variables;

  // A config for which the condition divides by zero does not meet it.
  bool holds(const Expression& condition, const std::vector<size_t>& knobs,
             std::span<const int64_t> values) {
    const std::lock_guard lock(mutex);
    for (size_t i = 0; i < knobs.size(); ++i) {
      const Parameter& knob = definition->knobs[knobs[i]];
      const bool is_number = std::holds_alternative<int64_t>(knob.labels[0]);
      variables[knobs[i] + 1] = is_number ? Value{values[i]} : knob.values[values[i]];
    }
    Steps own(Expression::kMostSteps);
    bool is_met = false;
    try {
      is_met = condition.evaluate(variables, own).is_true();
    } catch (const DivisionByZero&) {
      is_met = false;
    }
    if (steps.taken() + own.taken() > kMostStepsOfAll)
      reject("{}: the conditions take more than {} steps in all", condition.place(),
             kMostStepsOfAll);
    steps.take(own.taken());
    return is_met;
  }
};

Space with_first_conditions(const std::shared_ptr<const Definition>& definition, size_t count) {
  std::vector<Knob> knobs;
  for (const Parameter& knob : definition->knobs) knobs.push_back({knob.name, knob.labels});
  const auto judge = std::make_shared<Judge>();
  judge->definition = definition;
  judge->variables.resize(knobs.size() + 1, definition->problem_size);
  std::vector<Constraint> constraints;
  for (const Expression& condition : std::span(definition->conditions).first(count)) {
    std::vector<size_t> read;
    for (const size_t variable : condition.reads()) {
      if (variable > 0) read.push_back(variable - 1);
    }
    if (read.empty()) read.push_back(0);  // A constraint needs some knob.
    Constraint& rule = constraints.emplace_back(Constraint{.reason = condition.text()});
    for (const size_t knob : read) rule.knobs.push_back(knobs[knob].name);
    rule.holds = [judge, &condition, read](std::span<const int64_t> values) {
      return judge->holds(condition, read, values);
    };
  }
  return {std::move(knobs), std::move(constraints)};
}

Space build(const std::shared_ptr<const Definition>& definition) {
  const std::vector<Expression>& conditions = definition->conditions;
  Space space = with_first_conditions(definition, conditions.size());
  if (space.size() > 0) return space;
  size_t good = 0;
  size_t bad = conditions.size();
  while (bad - good > 1) {
    const size_t middle = (good + bad) / 2;
    (with_first_conditions(definition, middle).size() > 0 ? good : bad) = middle;
  }
  reject("{}: the space is empty, since no config{} meets '{}'", conditions[good].place(),
         good > 0 ? " that meets the earlier conditions" : "",
         printable(conditions[good].text(), 200));
}

}  // namespace

std::shared_ptr<const Space> space_of(const Workload& workload) {
  static std::mutex mutex;
  static std::list<std::pair<std::string, std::shared_ptr<const Space>>> recent;
  const std::string& id = definition_of(workload).id;
  std::unique_lock lock(mutex);
  for (auto entry = recent.begin(); entry != recent.end(); ++entry) {
    if (entry->first != id) continue;
    recent.splice(recent.begin(), recent, entry);
    return entry->second;
  }
  lock.unlock();
  std::shared_ptr<const Space> space;
  try {
    space = std::make_shared<Space>(build(workload.custom()->definition));
  } catch (const Error& error) {
    const Custom& kernel = *workload.custom();
    reject("the kernel {}: {}{}", kernel.name, error.what(),
           kernel.size.empty() ? "" : ", at the size " + shape_text(kernel.size));
  }
  lock.lock();
  recent.emplace_front(id, space);
  if (recent.size() > kMostRemembered) recent.pop_back();
  return space;
}

}  // namespace hone::custom
