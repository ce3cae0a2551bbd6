// Plans as a worker runs them, here with no server between.
#include "worker/runner/placed_plans.h"

#include "graph/run/remote.h"
#include "kernels/lookup/lookup.h"
#include "tests/support/kernel_checks.h"
#include "tests/support/plans.h"
#include "tests/support/random_graph.h"
#include "tests/support/token_model.h"

namespace hone::test {
namespace {

using Change = std::function<void(PlanRun&)>;

// Gives the plan of a model for a worker, which first makes the change to each run.
graph::LoadedPlan remote_plan(const std::string& model, BackendId backend, const Change& change) {
  const Target target = backend_of(backend).find_devices()[0].targets[0];
  const graph::Worker worker = [=](const PlanRun& given, const std::string& data) {
    PlanRun run = given;
    change(run);
    run = parse_plan_run(to_json_text(run));
    CompileCache cache;
    Lease lease;
    std::vector<PlacedPlans::Built> kernels;
    for (const PlanRun::Kernel& kernel : run.kernels) {
      const Program program = Catalog(kernel.workload, target).generate(kernel.candidate);
      kernels.emplace_back(program, cache.build(program).value().path);
    }
    PlanResult result{{{}}, std::string(result_bytes(run, lease), 0)};
    PlacedPlans(run, kernels, {backend}, std::as_bytes(std::span(data)))
        .run_once(reinterpret_cast<std::byte*>(result.data.data()));
    return result;
  };
  const auto plan =
      graph::make_plan(graph::lower(onnx_reader(FileBytes(model), "net", {})({})), {}, backend);
  graph::Kernels kernels;
  for (const auto& [workload, count] : plan->workloads())
    kernels[to_text(workload)] = std::make_shared<graph::LoadedKernel>(
        default_answer({{workload, target}, default_max_error(workload.out)}, ""), worker);
  return {plan, kernels};
}

using RandomModelsOn = testing::TestWithParam<BackendId>;

TEST_P(RandomModelsOn, AWorkerAgreeWithThePlainGraph) {
  if (devices_if_any(GetParam()).empty()) return skip_for_lack("this needs an OpenCL device");
  WorkloadGenerator generator = generator_for("placed plans");
  for (int64_t i = test_cases(4); i > 0; --i) {
    const MadeUpModel model = random_model(generator, static_cast<int>(generator.from(3, 7)));
    EXPECT_LE(error_of(remote_plan(model.bytes, GetParam(), [](PlanRun&) {})), kDefaultMaxError)
        << model.text;
  }
}

INSTANTIATE_TEST_SUITE_P(Each, RandomModelsOn, testing::Values(BackendId::cpu, BackendId::opencl));

TEST(PlacedPlans, RefusePlacesThatWouldReachOtherMemory) {
  const std::vector<std::pair<Change, const char*>> changes = {
      {[](PlanRun& run) { run.plans[0][0].places["output"].offset = 1 << 20; },
       "outside its block"},
      {[](PlanRun& run) { run.plans[0][0].places["output"].offset = -4; }, "outside its block"},
      {[](PlanRun& run) { run.plans[0][0].places["output"].block = 99; }, "that its run lacks"},
      {[](PlanRun& run) { run.plans[0][0].kernel = 99; }, "that its run lacks"},
      {[](PlanRun& run) { run.plans[0][0].sizes = {1 << 30}; }, "a size for each of its ranges"},
      {[](PlanRun& run) { run.blocks[0].source = INT64_MAX; }, "outside the run's data"}};
  for (const auto& [change, reason] : changes) {
    const graph::LoadedPlan plan = remote_plan(model_of_tokens(), BackendId::cpu, change);
    EXPECT_THAT([&] { error_of(plan); }, testing::ThrowsMessage<Error>(HasSubstr(reason)));
  }
}

}  // namespace
}  // namespace hone::test
