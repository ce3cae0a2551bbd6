#include "client/libhone/model_plan.h"

#include "base/parallel.h"
#include "client/libhone/dlpack.h"
#include "client/libhone/loader.h"
#include "graph/run/records.h"
#include "kernels/runtime/backend.h"
#include "kernels/space/family.h"
#include "schema/workload_text.h"

namespace hone {
namespace {

graph::LoadedPlan load_plan(const Deployment& deployment, const Request& request,
                            std::shared_ptr<const graph::Lowered> model) {
  std::shared_ptr<const graph::Plan> plan =
      graph::make_plan(std::move(model), {}, request.choice.backend());
  if (!backend_of(plan->backend).has_addresses())
    reject("libhone runs no whole model on {}; `hone compile` makes a library of it",
           name(plan->backend));
  const std::string target = deployment.target_for(request).name();
  std::vector<PlanRecord> records =
      deployment.snapshot().plans(target, graph::plan_key(*plan, request.settings));
  const bool is_known = !records.empty();
  if (!is_known) records = deployment.snapshot().plans(target, "");
  const PlanRecord* record = is_known ? records.data() : graph::closest_record(*plan, records);
  if (record != nullptr) plan = graph::make_plan(plan->model, record->choices, plan->backend);
  const std::vector<CountedWorkload> workloads = plan->workloads();
  std::vector<std::shared_ptr<const graph::LoadedKernel>> loaded(workloads.size());
  parallel_for(std::ssize(workloads), INT64_MAX, [&](int64_t i) {
    const Query query = deployment.query_for(workloads[i].workload, request);
    std::optional<Answer> planned;
    if (record != nullptr) planned = graph::planned_answer(*record, query.problem);
    if (planned && !allows(query.family, planned->kernel.candidate.family, query.problem))
      planned.reset();
    LoadedCode code = load_code(deployment, query, request, std::move(planned));
    loaded[i] = std::make_shared<graph::LoadedKernel>(std::move(code.answer),
                                                      std::move(code.library), code.device);
  });
  graph::Kernels kernels;
  for (size_t i = 0; i < workloads.size(); ++i) kernels[to_text(workloads[i].workload)] = loaded[i];
  graph::LoadedPlan whole(plan, kernels);
  whole.share_weights();
  return whole;
}

std::vector<void*> addresses_of(const char* kind, const std::vector<hone_tensor>& wanted,
                                std::span<const DLTensor> given) {
  if (given.size() != wanted.size())
    reject("the model has {} {}, but {} were given", wanted.size(), kind, given.size());
  std::vector<void*> addresses(given.size());
  for (size_t i = 0; i < given.size(); ++i) {
    // A model on a GPU copies its tensors, and so takes the host's too.
    hone_tensor own = wanted[i];
    if (is_on({kDLCPU, 0}, given[i].device)) own.device = {kDLCPU, 0};
    addresses[i] = address_of(own, given[i], false);
  }
  return addresses;
}

bool overlap(const void* first, const graph::Port& one, const void* second,
             const graph::Port& other) {
  const auto a = reinterpret_cast<uintptr_t>(first);
  const auto b = reinterpret_cast<uintptr_t>(second);
  return a < b + other.tensor.bytes() && b < a + one.tensor.bytes();
}

}  // namespace

std::vector<hone_tensor> described_ports(const std::vector<graph::Port>& ports,
                                         const Device& device) {
  std::vector<hone_tensor> all;
  all.reserve(ports.size());
  for (const auto& [name, tensor, slots] : ports) {
    all.push_back({name.c_str(),
                   {static_cast<DLDeviceType>(backend_of(device.backend).dlpack_device_type()),
                    device.number},
                   dlpack_type(tensor.element),
                   static_cast<int32_t>(tensor.shape.size()),
                   tensor.shape.data()});
  }
  return all;
}

DeployedPlan::DeployedPlan(const Deployment& deployment, const Request& request,
                           std::shared_ptr<const graph::Lowered> model)
    : plan_(load_plan(deployment, request, std::move(model))) {}

bool DeployedPlan::serves(const std::vector<Shape>& shapes) const try {
  const std::vector<graph::Port>& largest = model().inputs;
  const auto fits = [](const Shape& shape, const graph::Port& port) {
    return std::ranges::equal(shape, port.tensor.shape, std::less_equal());
  };
  const auto shape_in = [](const graph::Port& port) { return port.tensor.shape; };
  return std::ranges::equal(shapes, largest, fits) &&
         std::ranges::equal(shapes, model().at(largest, model().sizes_for(shapes)), {}, {},
                            shape_in);
} catch (const Error&) {
  return false;  // A size is below its range.
}

void DeployedPlan::run(const Shape& sizes, std::span<const DLTensor> inputs,
                       std::span<const DLTensor> outputs, const Runs& runs) const {
  const std::vector<graph::Port> read = model().at(model().inputs, sizes);
  const std::vector<graph::Port> written = model().at(model().outputs, sizes);
  const std::vector<void*> from = addresses_of("inputs", described_ports(read, device()), inputs);
  const std::vector<void*> to =
      addresses_of("outputs", described_ports(written, device()), outputs);
  for (size_t i = 0; i < to.size(); ++i) {
    for (size_t other = 0; other < from.size() + i; ++other) {
      const bool is_input = other < from.size();
      const graph::Port& port = is_input ? read[other] : written[other - from.size()];
      if (overlap(to[i], written[i], is_input ? from[other] : to[other - from.size()], port))
        reject("{} overlaps {}", printable(written[i].name), printable(port.name));
    }
  }
  runs.stream ? plan_.run_in(*runs.stream, from, to) : run_unchecked(sizes, from, to, runs.threads);
}

void DeployedPlan::run_unchecked(const Shape& sizes, std::span<const void* const> inputs,
                                 std::span<void* const> outputs,
                                 const hone_threads* threads) const {
  if (!is_host(plan_.plan().backend)) return plan_.run(sizes, inputs, outputs, nullptr);
  Memory workspace;
  if (const std::lock_guard lock(mutex_); !idle_workspaces_.empty()) {
    workspace = std::move(idle_workspaces_.back());
    idle_workspaces_.pop_back();
  }
  if (!workspace) workspace = plan_.allocate(plan_.arena().bytes);
  plan_.run(sizes, inputs, outputs, workspace.get(), const_cast<hone_threads*>(threads));
  const std::lock_guard lock(mutex_);
  idle_workspaces_.push_back(std::move(workspace));
}

}  // namespace hone
