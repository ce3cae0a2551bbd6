#include "schema/plan_run.h"

#include "base/json.h"
#include "schema/workload_text.h"

namespace hone {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(PlanRun::Block, bytes, source, is_returned)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(PlanRun::Place, block, offset)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(PlanRun::Step, name, kernel, constants, places, sizes,
                                   index_limit)

namespace {

constexpr size_t kMostKernelsOfARun = 1000;
constexpr double kMostSecondsOfARun = 60;

void validate_plan_run(const PlanRun& run) {
  if (run.kernels.empty() || run.kernels.size() > kMostKernelsOfARun)
    reject("a worker runs models of 1 to {} different kernels", kMostKernelsOfARun);
  if (run.purpose < PlanRun::Purpose::verify || run.purpose > PlanRun::Purpose::run ||
      run.has_plans() == run.plans.empty())
    reject("the run's purpose does not fit its plans");
  if (!(run.seconds >= 0 && run.seconds <= kMostSecondsOfARun))
    reject("a plan is timed for {} s at most", kMostSecondsOfARun);
  for (const PlanRun::Block& block : run.blocks) {
    if (block.bytes < 0 || block.bytes > kMostPlanRunBytes)
      reject("a worker runs models whose buffers have {} GiB at most", kMostPlanRunBytes >> 30);
  }
  for (const PlanRun::Steps& plan : run.plans) {
    if (plan.empty()) reject("a plan has no steps");
    for (const PlanRun::Step& step : plan) {
      const auto is_astray = [&](const auto& entry) {
        return entry.second.block >= run.blocks.size();
      };
      if (step.kernel >= run.kernels.size() || std::ranges::any_of(step.places, is_astray))
        reject("the step '{}' has a kernel or a block that its run lacks", printable(step.name));
    }
  }
}

}  // namespace

int64_t result_bytes(const PlanRun& run, const Lease& lease) {
  int64_t bytes = 0;
  if (run.purpose == PlanRun::Purpose::pack) {
    for (const PlanRun::Step& step : run.plans[0])
      bytes += lease.entries.at(step.kernel).program.bytes(Role::packed);
  } else {
    for (const PlanRun::Block& block : run.blocks) bytes += block.is_returned ? block.bytes : 0;
  }
  return bytes;
}

std::string to_json_text(const PlanRun& run) {
  nlohmann::json json = {{"purpose", run.purpose},
                         {"kernels", nlohmann::json::array()},
                         {"blocks", run.blocks},
                         {"plans", run.plans},
                         {"seconds", run.seconds}};
  for (const auto& [workload, candidate, program_id, max_error] : run.kernels) {
    json["kernels"].push_back({{"workload", to_text(workload)},
                               {"family", candidate.family},
                               {"config", to_text(candidate.config)},
                               {"program_id", program_id},
                               {"max_error", max_error}});
  }
  return json.dump();
}

PlanRun parse_plan_run(std::string_view text) try {
  constexpr size_t kMostDepth = 7;
  const nlohmann::json json = parse_json(text, kMostDepth);
  PlanRun run{.purpose = json.at("purpose"),
              .blocks = json.at("blocks"),
              .plans = json.at("plans"),
              .seconds = json.at("seconds")};
  for (const nlohmann::json& kernel : json.at("kernels")) {
    run.kernels.push_back(
        {parse_workload(kernel.at("workload").get<std::string>()),
         {kernel.at("family"), parse_config(kernel.at("config").get<std::string>())},
         kernel.at("program_id"),
         kernel.at("max_error")});
  }
  validate_plan_run(run);
  return run;
} catch (const nlohmann::json::exception& error) {
  reject("this is no run of a plan: {}", printable(error.what(), 200));
}

}  // namespace hone
