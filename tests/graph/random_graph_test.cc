// Holds the plans of random models to their plain graphs.
#include "tests/support/random_graph.h"

#include "tests/support/gpus.h"
#include "tests/support/kernel_checks.h"
#include "tests/support/plans.h"

namespace hone::test {
namespace {

// The number makes its cases differ.
using RandomGraphs = testing::TestWithParam<std::tuple<BackendId, int>>;

TEST_P(RandomGraphs, AgreeWithThePlainGraphUnderAnyChoices) {
  const auto [backend, number] = GetParam();
  std::optional<EmulatedGpu> gpu;
  if (!is_host(backend)) gpu.emplace(90);
  WorkloadGenerator generator = generator_for(fmt::format("graphs {}", number));
  for (int64_t i = test_cases(6); i > 0; --i) {
    const MadeUpModel model = random_model(generator, static_cast<int>(generator.from(3, 9)));
    Config choices;
    for (const auto& [knob, values] : graph::plan_knobs())
      choices[knob] = values[generator.from(0, 3) == 0 ? 1 : 0];
    const auto threads = static_cast<int>(generator.from(1, gpu ? 1 : 3));
    SCOPED_TRACE(fmt::format("{}\n{} on {} threads", model.text, to_text(choices), threads));
    const auto plan = graph::make_plan(
        graph::lower(onnx_reader(FileBytes(model.bytes), "random", {})({})), choices, backend);
    EXPECT_LE(error_of(loaded(plan, threads)), kDefaultMaxError);
  }
}

INSTANTIATE_TEST_SUITE_P(Cpu, RandomGraphs,
                         testing::Combine(testing::Values(BackendId::cpu), testing::Range(0, 2)));
INSTANTIATE_TEST_SUITE_P(EmulatedGpu, RandomGraphs,
                         testing::Values(std::tuple(BackendId::cuda, 2)));

}  // namespace
}  // namespace hone::test
