#include "schema/plan_record.h"

#include "base/json.h"

namespace hone {

std::string to_json_text(const PlanRecord& record) {
  nlohmann::json json = {{"key", record.key},
                         {"target", record.target},
                         {"model", record.model},
                         {"job", record.job},
                         {"choices", to_text(record.choices)},
                         {"kernels", nlohmann::json::object()},
                         {"untuned_us", record.untuned_us},
                         {"time_us", record.time_us},
                         {"steps", nlohmann::json::array()}};
  for (const auto& [workload, kernel] : record.kernels) {
    json["kernels"][workload] = {{"family", kernel.candidate.family},
                                 {"config", to_text(kernel.candidate.config)},
                                 {"program_id", kernel.program_id}};
  }
  for (const StepTime& step : record.steps) {
    json["steps"].push_back({{"name", step.name},
                             {"workload", step.workload},
                             {"family", step.family},
                             {"time_us", step.time_us},
                             {"least_us", step.least_us}});
  }
  return json.dump();
}

PlanRecord parse_plan_record(std::string_view text) try {
  constexpr size_t kMostDepth = 4;
  if (text.size() > kMostPlanBytes) reject("a plan may have {} bytes", kMostPlanBytes);
  const nlohmann::json json = parse_json(text, kMostDepth);
  PlanRecord record{.key = json.at("key"),
                    .target = json.at("target"),
                    .model = json.at("model"),
                    .job = json.at("job"),
                    .choices = parse_config(json.at("choices").get<std::string>()),
                    .untuned_us = json.at("untuned_us"),
                    .time_us = json.at("time_us")};
  for (const auto& [workload, kernel] : json.at("kernels").items()) {
    record.kernels[workload] = {
        {kernel.at("family"), parse_config(kernel.at("config").get<std::string>())},
        kernel.at("program_id")};
  }
  for (const nlohmann::json& step : json.at("steps")) {
    record.steps.push_back({step.at("name"), step.at("workload"), step.at("family"),
                            step.at("time_us"), step.at("least_us")});
  }
  return record;
} catch (const nlohmann::json::exception& error) {
  reject("this is no record of a plan: {}", printable(error.what(), 200));
}

}  // namespace hone
