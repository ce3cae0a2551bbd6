#include "kernels/space/map_family.h"

#include <algorithm>

namespace hone {

std::span<const size_t> operands_of(const Map& map, size_t value) {
  const Map::Step* step = map.step_of(value);
  if (step == nullptr) return {};
  return std::span(step->operands).first(arity_of(step->function));
}

bool reduces(const Map& map, size_t value) {
  return map.step_of(value) != nullptr && is_reduction(map.step_of(value)->function);
}

std::vector<int64_t> levels_of(const Map& map) {
  std::vector<int64_t> levels;
  for (size_t value = 0; value < map.values(); ++value) {
    int64_t level = 0;
    for (const size_t operand : operands_of(map, value)) level = std::max(level, levels[operand]);
    levels.push_back(level + (reduces(map, value) ? 1 : 0));
  }
  return levels;
}

void add_steps(const Map& map, Constants& constants) {
  const std::vector<int64_t> levels = levels_of(map);
  const std::vector<bool> varies = map.varying();
  std::map<std::string, std::vector<double>> lists;
  const auto add = [&](const char* list, auto entry) {
    lists[list].push_back(static_cast<double>(entry));
  };
  for (size_t value = 0; value < map.values(); ++value) {
    const Map::Step step = map.step_of(value) != nullptr ? *map.step_of(value) : Map::Step{};
    const Element element = map.element_of(value);
    add("FUNCTIONS", static_cast<int>(step.function));
    add("TYPES", static_cast<int>(element));
    for (size_t i = 0; i < step.operands.size(); ++i)
      add("OPERANDS", step.operands[i < arity_of(step.function) ? i : 0]);
    add("NUMBERS",
        is_float(element) ? std::bit_cast<uint32_t>(static_cast<float>(step.number)) : step.number);
    add("LEVELS", levels[value]);
    add("VARIES", varies[value] ? 1 : 0);
  }
  constants.insert(lists.begin(), lists.end());
}

std::optional<std::string> MapFamily::refusal(const Workload& workload, const Target&) const {
  constexpr int64_t kMostPasses = 8;
  if (std::ranges::max(levels_of(workload.get<Map>())) <= kMostPasses) return std::nullopt;
  return fmt::format("at most {} reductions that each need the one before", kMostPasses);
}

}  // namespace hone
