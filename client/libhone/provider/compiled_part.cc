#include "client/libhone/provider/compiled_part.h"

#include <malloc.h>

#include <algorithm>
#include <cstring>

namespace hone::provider {
namespace {

std::vector<size_t> places_among(const std::vector<Ort::ConstValueInfo>& values,
                                 const std::vector<graph::Port>& ports) {
  std::vector<size_t> places;
  for (const graph::Port& port : ports) {
    const auto found = std::ranges::find(values, port.name, &Ort::ConstValueInfo::GetName);
    if (found == values.end()) fail("the fused node lacks '{}'", printable(port.name));
    places.push_back(found - values.begin());
  }
  return places;
}

// The pool is a kernel's context. If its loop fails, the caller does the work alone.
void run_on_pool(void* context, int count, void (*work)(void*, int), void* job) {
  struct Call {
    void (*work)(void*, int);
    void* job;
  } call = {work, job};
  const auto body = [](void* data, size_t thread) {
    static_cast<Call*>(data)->work(static_cast<Call*>(data)->job, static_cast<int>(thread));
  };
  const Ort::Status status(Ort::GetApi().KernelContext_ParallelFor(
      static_cast<OrtKernelContext*>(context), body, count, 0, &call));
  if (!status.IsOK()) work(job, 0);
}

}  // namespace

CompiledPart::CompiledPart(std::shared_ptr<const Deployment> deployment, const Path& file,
                           const ModelRequest& request)
    : OrtNodeComputeInfo{ORT_API_VERSION},
      model_(std::move(deployment), file, request),
      bytes_(FileBytes::mapped(file, kMaxModelBytes)),
      threads_(request.request.choice.threads) {
  CreateState = [](OrtNodeComputeInfo* part, OrtNodeComputeContext*, void** state) -> OrtStatus* {
    *state = part;
    return nullptr;
  };
  Compute = [](OrtNodeComputeInfo* part, void*, OrtKernelContext* context) {
    return status_of([&] { static_cast<CompiledPart*>(part)->run(Ort::KernelContext(context)); });
  };
  ReleaseState = [](OrtNodeComputeInfo*, void*) {};
}

std::unique_ptr<HostSession> CompiledPart::open_on_host() const {
  return std::make_unique<HostSession>(bytes_, threads_);
}

void CompiledPart::stand_for(Ort::ConstNode node) {
  input_places_ = places_among(node.GetInputs(), first_plan().model().inputs);
  output_places_ = places_among(node.GetOutputs(), first_plan().model().outputs);
  if (output_places_.size() != node.GetOutputs().size())
    fail("the fused node has more outputs than its part");
}

void CompiledPart::run(Ort::KernelContext context) {
  // By now ONNX Runtime has freed its copy of the weights, which the heap would keep.
  std::call_once(heap_trimmed_, malloc_trim, 0);
  std::vector<const OrtValue*> values;
  std::vector<const void*> inputs;
  std::vector<Shape> shapes;
  for (const size_t place : input_places_) {
    const Ort::ConstValue input = context.GetInput(place);
    values.push_back(input);
    inputs.push_back(input.GetTensorRawData());
    shapes.push_back(input.GetTensorTypeAndShapeInfo().GetShape());
  }
  DeployedModel::Planned plan;
  try {
    plan = model_.plan_for(shapes);
  } catch (const Error&) {
    // ONNX Runtime runs these shapes, or says what is wrong with them.
  }
  if (!plan || !plan->serves(shapes)) return run_on_host(values, context);
  const graph::Lowered& model = plan->model();
  const Shape sizes = model.sizes_for(shapes);
  std::vector<void*> outputs;
  for (const graph::Port& port : model.at(model.outputs, sizes)) {
    outputs.push_back(context.GetOutput(output_places_[outputs.size()], port.tensor.shape)
                          .GetTensorMutableRawData());
  }
  const hone_threads pool = {run_on_pool, context.GetOrtKernelContext()};
  plan->run_unchecked(sizes, inputs, outputs, &pool);
}

void CompiledPart::run_on_host(std::span<const OrtValue* const> inputs,
                               Ort::KernelContext context) {
  std::call_once(host_opened_, [&] { host_ = open_on_host(); });
  const std::vector<Ort::Value> results = host_->run(inputs);
  for (size_t i = 0; i < results.size(); ++i) {
    Ort::UnownedValue output =
        context.GetOutput(output_places_[i], results[i].GetTensorTypeAndShapeInfo().GetShape());
    if (const size_t bytes = results[i].GetTensorSizeInBytes(); bytes > 0)
      std::memcpy(output.GetTensorMutableRawData(), results[i].GetTensorRawData(), bytes);
  }
}

}  // namespace hone::provider
