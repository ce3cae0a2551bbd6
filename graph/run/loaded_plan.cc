#include "graph/run/loaded_plan.h"

#include <algorithm>

#include "base/clock.h"
#include "base/parallel.h"
#include "graph/evaluate.h"
#include "graph/run/remote.h"
#include "graph/run/replay.h"
#include "kernels/runtime/backend.h"
#include "kernels/runtime/refusals.h"

namespace hone::graph {
namespace {

Bytes encoded(Term constant) {
  return encode({.element = element_of(constant->type).value(), .shape = constant->shape},
                evaluate(constant));
}

Memory copy_of(std::span<const std::byte> bytes) {
  const auto copy = std::make_shared<Bytes>(bytes.begin(), bytes.end());
  return {copy, copy->data()};
}

}  // namespace

LoadedKernel::LoadedKernel(Answer chosen, Library built, Device place)
    : answer(std::move(chosen)),
      library(std::move(built)),
      device(std::move(place)),
      executable(
          backend_of(device.backend).load(answer.kernel.program, library.path, device, nullptr)) {}

LoadedKernel::LoadedKernel(Answer chosen, Worker elsewhere)
    : answer(std::move(chosen)),
      device{answer.problem.target.backend},
      worker(std::move(elsewhere)) {}

const Bytes& ConstantBytes::of(Term constant) {
  {
    const std::lock_guard lock(mutex_);
    if (known_.contains(constant->place)) return known_.at(constant->place);
  }
  Bytes bytes = encoded(constant);
  const std::lock_guard lock(mutex_);
  return known_.emplace(constant->place, std::move(bytes)).first->second;
}

LoadedPlan::LoadedPlan(std::shared_ptr<const Plan> plan, const Kernels& kernels,
                       ConstantBytes* constants)
    : plan_(std::move(plan)),
      arena_(*plan_, std::vector<int64_t>(plan_->steps.size())),
      steps_(plan_->steps.size()),
      weights_(steps_.size() + plan_->buffers.size()) {
  take(kernels, constants);
  for (const PlanStep& step : plan_->steps) {
    for (const auto& [role, place] : step.operands) {
      const PlanBuffer& buffer = plan_->buffers[place.buffer];
      Block& block = weights_[steps_.size() + place.buffer];
      if (buffer.home != Home::constant || block.memory) continue;
      ConstantBytes own;
      const Bytes& bytes = (constants != nullptr ? *constants : own).of(buffer.constant);
      block = {is_remote() ? copy_of(bytes) : allocate(buffer.bytes), buffer.bytes};
      if (!is_remote())
        any_executable().upload(block.memory.get(), bytes.data(), bytes.size(), nullptr);
    }
  }
}

LoadedPlan LoadedPlan::with(const Kernels& others, ConstantBytes* constants) const {
  LoadedPlan changed = *this;
  changed.take(others, constants);
  return changed;
}

void LoadedPlan::take_packed(std::string_view packed) {
  for (Block& block : std::span(weights_).first(steps_.size())) {
    if (std::ssize(packed) < block.bytes) fail("the worker's packed weights are cut short");
    block.memory = copy_of(std::as_bytes(std::span(packed).first(block.bytes)));
    packed.remove_prefix(block.bytes);
  }
}

void LoadedPlan::share_weights() {
  static std::mutex mutex;
  static std::map<std::string, std::weak_ptr<void>> known;
  for (Block& block : weights_) {
    if (block.bytes == 0) continue;
    const View own = contents(block);
    const std::string key =
        fmt::format("{} {} {} {}", name(device().backend), device().number, block.bytes,
                    digest({reinterpret_cast<const char*>(own.data()), own.size()}));
    const std::lock_guard lock(mutex);
    const Memory other = known[key].lock();
    if (other && std::memcmp(own.data(), contents({other, block.bytes}).data(), own.size()) == 0)
      block.memory = other;
    known[key] = block.memory;
  }
  const std::lock_guard lock(mutex);
  std::erase_if(known, [](const auto& entry) { return entry.second.expired(); });
}

void LoadedPlan::take(const Kernels& kernels, ConstantBytes* constants) {
  std::vector<size_t> changed;
  std::vector<int64_t> scratch;
  for (size_t i = 0; i < steps_.size(); ++i) {
    const auto found = kernels.find(plan_->steps[i].text);
    if (found != kernels.end() && found->second.get() != steps_[i].kernel) {
      steps_[i].kernel = (kernels_[found->first] = found->second).get();
      changed.push_back(i);
    }
    if (steps_[i].kernel == nullptr) fail("there is no kernel for '{}'", plan_->steps[i].text);
    scratch.push_back(steps_[i].kernel->answer.kernel.program.bytes(Role::workspace));
  }
  parallel_for(std::ssize(changed), INT64_MAX, [&](int64_t i) { pack(changed[i], constants); });
  arena_ = Arena(*plan_, scratch);
  if (!is_host(device().backend) && !is_remote()) replay_ = std::make_shared<Replay>();
  for (size_t i = 0; i < steps_.size(); ++i) {
    Step& step = steps_[i];
    step.locations.clear();
    for (const Buffer& buffer : step.kernel->answer.kernel.program.buffers)
      step.locations.push_back(locate(i, buffer.role));
    if (plan_->steps[i].index_limit == 0) continue;
    const Tensor indices = tensor_of(plan_->steps[i].workload, Role::indices);
    const auto slot_of = [&](const char* size) {
      const auto place = static_cast<int>(place_of_range(plan_->steps[i].workload, size));
      return place < 0 ? -1 : plan_->steps[i].first_size + place;
    };
    step.check = {plan_->steps[i].index_limit, indices.elements(), indices.element == Element::s64,
                  slot_of("size"), slot_of("picks")};
  }
}

// The block starts as zeros, so that equal weights give equal files.
void LoadedPlan::pack(size_t step, ConstantBytes* constants) try {
  const LoadedKernel& kernel = *steps_[step].kernel;
  const Program& program = kernel.answer.kernel.program;
  const int64_t bytes = program.bytes(Role::packed);
  ConstantBytes own;
  Addresses addresses;
  for (const auto& [role, term] : plan_->steps[step].constants)
    addresses.set(
        role, const_cast<std::byte*>((constants != nullptr ? *constants : own).of(term).data()));
  require_exact_results(program.workload, addresses);
  weights_[step] = {kernel.worker ? nullptr : kernel.executable->allocate(bytes), bytes};
  if (kernel.worker) return;
  std::vector<Memory> copies;
  if (is_host(kernel.device.backend)) {
    std::memset(weights_[step].memory.get(), 0, bytes);
  } else {
    kernel.executable->upload(weights_[step].memory.get(), Bytes(bytes).data(), bytes, nullptr);
    for (const auto& [role, term] : plan_->steps[step].constants) {
      void* copy = copies.emplace_back(kernel.executable->allocate(program.bytes(role))).get();
      kernel.executable->upload(copy, addresses[role], program.bytes(role), nullptr);
      addresses.set(role, copy);
    }
  }
  Shape sizes = largest_sizes(ranges_of(program.workload));
  addresses.set(Role::sizes, sizes.data());
  addresses.set(Role::packed, weights_[step].memory.get());
  kernel.executable->launch(Stage::pack, addresses, nullptr);
  kernel.executable->wait(nullptr);
} catch (const Error& error) {
  fail(error.kind(), "the node '{}': {}", printable(plan_->steps[step].name), error.what());
}

Location LoadedPlan::locate(size_t step, Role role) const {
  using enum Location::Space;
  if (role == Role::packed) return {weights, step};
  if (role == Role::workspace) return {workspace, 0, arena_.scratch[step]};
  if (role == Role::sizes)
    return {slots, 0, plan_->steps[step].first_size * int64_t{sizeof(int64_t)}};
  const auto found = plan_->steps[step].operands.find(role);
  if (found == plan_->steps[step].operands.end()) return {};
  const auto [number, offset, slot] = found->second;
  const PlanBuffer& buffer = plan_->buffers[number];
  if (buffer.home == Home::arena) return {workspace, 0, arena_.buffers[number] + offset, slot};
  if (buffer.home == Home::constant) return {weights, steps_.size() + number, offset, slot};
  return {buffer.home == Home::input ? input : output, buffer.port, offset, slot};
}

int64_t LoadedPlan::weight_bytes() const {
  int64_t sum = 0;
  for (const Block& block : weights_) sum += block.bytes;
  return sum;
}

Memory LoadedPlan::allocate(int64_t bytes) const {
  return steps_.empty() || is_remote() ? nullptr : any_executable().allocate(bytes);
}

View LoadedPlan::contents(const Block& block) const {
  if (block.bytes == 0 || is_remote() || is_host(device().backend))
    return View(
        {static_cast<const std::byte*>(block.memory.get()), static_cast<size_t>(block.bytes)});
  Bytes bytes(block.bytes);
  any_executable().download(block.memory.get(), bytes.data(), bytes.size(), nullptr);
  return View::owning(std::move(bytes));
}

Addresses LoadedPlan::addresses_of(size_t step, const Bases& bases) const {
  const auto base_of = [&](const Location& location) -> void* {
    switch (location.space) {
      case Location::Space::workspace: return bases.workspace;
      case Location::Space::weights: return weights_[location.index].memory.get();
      case Location::Space::input: return const_cast<void*>(bases.inputs[location.index]);
      case Location::Space::output: return bases.outputs[location.index];
      case Location::Space::slots: return bases.slots;
      case Location::Space::nowhere: break;
    }
    return nullptr;
  };
  const auto& [kernel, locations, check] = steps_[step];
  Addresses addresses;
  for (size_t at = 0; at < locations.size(); ++at) {
    const Location& own = locations[at];
    addresses.set(kernel->answer.kernel.program.buffers[at].role,
                  static_cast<std::byte*>(base_of(own)) + own.offset +
                      (own.slot >= 0 ? bases.slots[own.slot] : 0));
  }
  return addresses;
}

void LoadedPlan::check_indices(size_t step, const void* indices, const int64_t* slots) const {
  const hone_compiled::IndexCheck& check = steps_[step].check;
  if (check.passes(indices, slots)) return;
  reject("the node '{}' gets an index that is not among its {} entries",
         printable(plan_->steps[step].name),
         check.limit_slot >= 0 ? slots[check.limit_slot] : check.limit);
}

void LoadedPlan::run(std::span<const int64_t> sizes, std::span<const void* const> inputs,
                     std::span<void* const> outputs, void* workspace, void* threads,
                     std::span<double> seconds) const {
  if (is_remote()) return run_remotely(*this, sizes, inputs, outputs);
  if (replay_) return replay_->run(*this, inputs, outputs, {.waits = true, .seconds = seconds});
  std::array<int64_t, hone_compiled::kMostSlots> slots;
  plan_->formulas.fill(sizes, slots.data());
  double before = seconds.empty() ? 0 : steady_seconds();
  for (size_t i = 0; i < steps_.size(); ++i) {
    const Addresses addresses = addresses_of(i, {inputs, outputs, workspace, slots.data()});
    if (steps_[i].check.count > 0) check_indices(i, addresses[Role::indices], slots.data());
    steps_[i].kernel->executable->launch(Stage::run, addresses, threads);
    if (seconds.empty()) continue;
    const double now = steady_seconds();
    seconds[i] = now - std::exchange(before, now);
  }
}

void LoadedPlan::run_in(void* stream, std::span<const void* const> inputs,
                        std::span<void* const> outputs) const {
  if (replay_) return replay_->run(*this, inputs, outputs, {.stream = stream});
  if (!steps_.empty()) reject("only a model on a GPU runs in a stream");
}

}  // namespace hone::graph
