#include "client/libhone/model.h"

#include "base/parallel.h"
#include "client/import/onnx/reader.h"
#include "client/libhone/dlpack.h"
#include "client/libhone/loader.h"
#include "graph/run/records.h"
#include "schema/workload_text.h"

namespace hone {
namespace {

struct ModelRequest {
  Request request;
  InputSizes sizes;
};

ModelRequest parse_model_request(std::string_view options) {
  InputSizes sizes;
  std::vector<std::string> others;
  for (const std::string& word : split_words(options)) {
    const std::string value = word.substr(word.find('=') + 1);
    if (word.starts_with("dim=")) {
      add_named_size(value, "dim", sizes.sizes);
    } else if (word.starts_with("input_shape=")) {
      add_named_shape(value, "input_shape", sizes.input_shapes);
    } else {
      others.push_back(word);
    }
  }
  // Between two runs of a layer, the rest of the model goes through the caches.
  if (std::ranges::none_of(others,
                           [](const std::string& word) { return word.starts_with("cache="); }))
    others.emplace_back("cache=cold");
  const Request request = parse_request(join(others, " "));
  if (!is_host(request.choice.backend())) reject("a whole model runs on a CPU");
  if (!request.settings.family.empty() && request.settings.family != kPlainSums)
    reject("no one family runs a whole model; plain_sums=1 rules out the fast algorithms");
  return {request, sizes};
}

graph::LoadedPlan load_plan(const Deployment& deployment, const Path& file,
                            const ModelRequest& wanted) {
  const Request& request = wanted.request;
  std::shared_ptr<const graph::Plan> plan = graph::make_plan(
      graph::lower(read_onnx(read_file(file, kMaxModelBytes), file, wanted.sizes)));
  const std::vector<PlanRecord> records = deployment.snapshot().plans(
      deployment.target_for(request).name(), graph::plan_key(*plan, request.settings));
  if (!records.empty()) plan = graph::make_plan(plan->model, records[0].choices);
  const std::vector<CountedWorkload> workloads = plan->workloads();
  std::vector<std::shared_ptr<const graph::LoadedKernel>> loaded(workloads.size());
  parallel_for(std::ssize(workloads), INT64_MAX, [&](int64_t i) {
    const Query query = deployment.query_for(workloads[i].workload, request);
    LoadedCode code = load_code(
        deployment, query, request,
        records.empty() ? std::nullopt : graph::planned_answer(records[0], query.problem));
    loaded[i] =
        std::make_shared<graph::LoadedKernel>(std::move(code.answer), std::move(code.library));
  });
  graph::Kernels kernels;
  for (size_t i = 0; i < workloads.size(); ++i) kernels[to_text(workloads[i].workload)] = loaded[i];
  return {plan, kernels};
}

std::vector<hone_tensor> described_ports(const std::vector<graph::Port>& ports) {
  std::vector<hone_tensor> all;
  all.reserve(ports.size());
  for (const auto& [name, tensor] : ports) {
    all.push_back({name.c_str(),
                   {kDLCPU, 0},
                   dlpack_type(tensor.element),
                   static_cast<int32_t>(tensor.shape.size()),
                   tensor.shape.data()});
  }
  return all;
}

std::vector<void*> addresses_of(const char* kind, const std::vector<hone_tensor>& wanted,
                                std::span<const DLTensor> given) {
  if (given.size() != wanted.size())
    reject("the model has {} {}, but {} were given", wanted.size(), kind, given.size());
  std::vector<void*> addresses(given.size());
  for (size_t i = 0; i < given.size(); ++i) addresses[i] = address_of(wanted[i], given[i], false);
  return addresses;
}

bool overlap(const void* first, const graph::Port& one, const void* second,
             const graph::Port& other) {
  const auto a = reinterpret_cast<uintptr_t>(first);
  const auto b = reinterpret_cast<uintptr_t>(second);
  return a < b + other.tensor.bytes() && b < a + one.tensor.bytes();
}

}  // namespace

DeployedModel::DeployedModel(const Deployment& deployment, const Path& file,
                             std::string_view options)
    : plan_(load_plan(deployment, file, parse_model_request(options))),
      inputs_(described_ports(plan_.plan().model->inputs)),
      outputs_(described_ports(plan_.plan().model->outputs)) {}

const hone_tensor* DeployedModel::tensor(hone_use use, size_t index) const {
  const std::vector<hone_tensor>& list = use == HONE_INPUT ? inputs_ : outputs_;
  return (use == HONE_INPUT || use == HONE_OUTPUT) && index < list.size() ? &list[index] : nullptr;
}

std::vector<const Answer*> DeployedModel::answers() const {
  std::vector<const Answer*> all;
  for (const graph::PlanStep& step : plan_.plan().steps)
    all.push_back(&plan_.kernels().at(step.text)->answer);
  return all;
}

void DeployedModel::run(std::span<const DLTensor> inputs, std::span<const DLTensor> outputs,
                        const hone_threads* threads) const {
  const graph::Lowered& model = *plan_.plan().model;
  const std::vector<void*> from = addresses_of("inputs", inputs_, inputs);
  const std::vector<void*> to = addresses_of("outputs", outputs_, outputs);
  for (size_t i = 0; i < to.size(); ++i) {
    for (size_t other = 0; other < from.size() + i; ++other) {
      const bool is_input = other < from.size();
      const graph::Port& port = is_input ? model.inputs[other] : model.outputs[other - from.size()];
      if (overlap(to[i], model.outputs[i], is_input ? from[other] : to[other - from.size()], port))
        reject("{} overlaps {}", printable(model.outputs[i].name), printable(port.name));
    }
  }
  Memory workspace;
  if (const std::lock_guard lock(mutex_); !idle_workspaces_.empty()) {
    workspace = std::move(idle_workspaces_.back());
    idle_workspaces_.pop_back();
  }
  if (!workspace) workspace = plan_.allocate(plan_.arena().bytes);
  plan_.run(from, to, workspace.get(), const_cast<hone_threads*>(threads));
  const std::lock_guard lock(mutex_);
  idle_workspaces_.push_back(std::move(workspace));
}

}  // namespace hone
