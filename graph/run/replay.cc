#include "graph/run/replay.h"

#include "kernels/runtime/backend.h"

namespace hone::graph {

void Replay::record(const LoadedPlan& plan) {
  const auto allocate = [&](int64_t bytes) {
    return memory_.emplace_back(plan.allocate(bytes)).get();
  };
  const auto places_for = [&](const std::vector<Port>& ports) {
    std::vector<void*> places(ports.size());
    std::ranges::transform(ports, places.begin(),
                           [&](const Port& port) { return allocate(port.tensor.bytes()); });
    return places;
  };
  // An earlier try may have run out of memory.
  memory_.clear();
  addresses_.clear();
  inputs_ = places_for(plan.plan().model->inputs);
  outputs_ = places_for(plan.plan().model->outputs);
  void* arena = allocate(plan.arena().bytes);
  std::vector<const Executable*> executables;
  for (size_t step = 0; step < plan.steps_.size(); ++step) {
    addresses_.push_back(plan.addresses_of(step, {inputs_, outputs_, arena, nullptr}));
    executables.push_back(plan.steps_[step].kernel->executable.get());
  }
  recording_ = backend_of(plan.device().backend)
                   .record(plan.device(), executables.size(),
                           [this, executables](size_t step, void* stream) {
                             executables[step]->launch(Stage::run, addresses_[step], stream);
                           });
}

// A gather's kernel is safe with any index, so those are checked afterwards.
void Replay::run(const LoadedPlan& plan, std::span<const void* const> inputs,
                 std::span<void* const> outputs, const Manner& manner) {
  const std::lock_guard lock(mutex_);
  if (!recording_) record(plan);
  const Lowered& model = *plan.plan().model;
  std::vector<Copy> before(inputs.size());
  std::vector<Copy> after(outputs.size());
  for (size_t i = 0; i < inputs.size(); ++i)
    before[i] = {inputs_[i], inputs[i], static_cast<size_t>(model.inputs[i].tensor.bytes())};
  for (size_t i = 0; i < outputs.size(); ++i)
    after[i] = {outputs[i], outputs_[i], static_cast<size_t>(model.outputs[i].tensor.bytes())};
  std::map<size_t, Bytes> indices;
  for (size_t step = 0; step < addresses_.size(); ++step) {
    if (plan.index_check(step).count == 0) continue;
    Bytes& own = indices[step] = Bytes(plan.index_check(step).bytes());
    after.push_back({own.data(), addresses_[step][Role::indices], own.size()});
  }
  recording_->replay(before, after, manner.stream, manner.waits || !indices.empty());
  for (const auto& [step, own] : indices) plan.check_indices(step, own.data(), nullptr);
  if (!manner.seconds.empty()) recording_->time_steps(manner.seconds);
}

}  // namespace hone::graph
