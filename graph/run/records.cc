#include "graph/run/records.h"

#include <set>

#include "kernels/space/catalog.h"
#include "schema/workload_text.h"

namespace hone::graph {

std::string plan_key(const Plan& usual, const JobSettings& settings) {
  std::string text = fmt::format("{} {}", settings.family, settings.max_error.value_or(0));
  std::multiset<std::string> steps;
  for (const PlanStep& step : usual.steps) steps.insert(step.text);
  for (const std::string& step : steps) text.append("\n").append(step);
  return digest(text);
}

const PlanRecord* closest_record(const Plan& usual, const std::vector<PlanRecord>& records) {
  const auto products_in = [&](const PlanRecord* record) {
    int64_t sum = 0;
    for (const PlanStep& step : usual.steps)
      sum += record == nullptr || record->kernels.contains(step.text) ? step.workload.macs() : 0;
    return sum;
  };
  const PlanRecord* closest = nullptr;
  int64_t most = products_in(nullptr) / 2;
  for (const PlanRecord& record : records) {
    if (products_in(&record) <= most) continue;
    most = products_in(&record);
    closest = &record;
  }
  return closest;
}

std::optional<Answer> planned_answer(const PlanRecord& record, const Problem& problem) try {
  const auto found = record.kernels.find(to_text(problem.workload));
  if (found == record.kernels.end()) return std::nullopt;
  const auto& [candidate, program_id] = found->second;
  const Family& family = *Catalog::require_served(problem.workload, problem.target,
                                                  candidate.family, all_families())[0];
  if (family.mixes_samples(problem.workload) ||
      !family.space(problem.workload, problem.target).contains(candidate.config))
    return std::nullopt;
  Program program = family.generate(problem.workload, problem.target, candidate.config);
  if (program.id() != program_id) return std::nullopt;
  return Answer{
      .problem = problem, .match = Match::exact, .kernel = {candidate, std::move(program)}};
} catch (const Error&) {
  return std::nullopt;  // The family is another release's.
}

}  // namespace hone::graph
