#include "tests/support/plans.h"

#include "client/model/stopwatch.h"
#include "kernels/lookup/lookup.h"
#include "kernels/runtime/backend.h"
#include "schema/workload_text.h"

namespace hone::test {
namespace {

std::vector<Values> decoded(const std::vector<graph::Port>& ports, const Arrays& arrays) {
  std::vector<Values> all(ports.size());
  for (size_t i = 0; i < ports.size(); ++i) all[i] = decode(ports[i].tensor, arrays[i]);
  return all;
}

}  // namespace

std::shared_ptr<const graph::Lowered> lowered(const std::string& graph, Initializers held,
                                              int opset) {
  return graph::lower(onnx_reader(FileBytes(onnx_model(graph, held, opset)), "test.onnx", {})({}));
}

graph::LoadedPlan loaded(const std::shared_ptr<const graph::Plan>& plan, int threads) {
  CompileCache cache;
  graph::Kernels kernels;
  for (const auto& [workload, count] : plan->workloads()) {
    const Problem problem{
        workload, backend_of(plan->backend).find_devices()[0].targets[0].with_threads(threads)};
    const Answer answer = default_answer({problem, default_max_error(workload.out)}, "");
    kernels[to_text(workload)] = std::make_shared<graph::LoadedKernel>(
        answer, cache.build(answer.kernel.program).value(), Device{plan->backend});
  }
  return {plan, kernels};
}

double error_of(const graph::LoadedPlan& plan) {
  const graph::Lowered& model = *plan.plan().model;
  Stopwatch stopwatch(model, std::nullopt);
  const Arrays& outputs = stopwatch.run(plan);
  return error_against(
      model.outputs, outputs,
      graph::plain_outputs(*model.graph, decoded(model.inputs, stopwatch.inputs())));
}

std::vector<Values> outputs_of(const graph::LoadedPlan& plan, const std::vector<Values>& inputs) {
  const graph::Lowered& model = *plan.plan().model;
  Arrays given(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i)
    given[i] = encode(model.inputs.at(i).tensor, inputs[i]);
  return decoded(model.outputs, Stopwatch(model, GivenInputs{given}).run(plan));
}

}  // namespace hone::test
