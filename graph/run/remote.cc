#include "graph/run/remote.h"

#include <cstring>

namespace hone::graph {
namespace {

// The blocks are the inputs, the outputs, the arena, and then the constant buffers.
class Errand {
 public:
  Errand(PlanRun::Purpose purpose, const Lowered& model, std::span<const int64_t> sizes,
         std::span<const void* const> inputs)
      : run_{.purpose = purpose}, sizes_(sizes.begin(), sizes.end()), inputs_(model.inputs.size()) {
    for (const Port& port : model.at(model.inputs, sizes_)) {
      const int64_t bytes = port.tensor.bytes();
      const size_t at = run_.blocks.size();
      run_.blocks.push_back({bytes, at < inputs.size() ? add_data(inputs[at], bytes) : -1});
    }
    for (const Port& port : model.at(model.outputs, sizes_))
      run_.blocks.push_back({.bytes = port.tensor.bytes(), .is_returned = true});
    arena_ = run_.blocks.size();
    run_.blocks.emplace_back();
  }

  void add(const LoadedPlan& plan) {
    run_.blocks[arena_].bytes = std::max(run_.blocks[arena_].bytes, plan.arena().bytes);
    std::array<int64_t, hone_compiled::kMostSlots> slots{};
    plan.plan().formulas.fill(sizes_, slots.data());
    PlanRun::Steps& steps = run_.plans.emplace_back();
    buffers_.clear();
    for (const PlanStep& step : plan.plan().steps) {
      const LoadedKernel& kernel = *plan.kernels().at(step.text);
      worker_ = kernel.worker;
      const hone_compiled::IndexCheck& check = plan.index_check(steps.size());
      const std::vector<Location>& locations = plan.locations(steps.size());
      PlanRun::Step& own = steps.emplace_back(printable(step.name), kernel_number(kernel.answer));
      own.index_limit = check.limit_slot >= 0 ? slots[check.limit_slot] : check.limit;
      for (size_t i = 0; i < ranges_of(step.workload).size(); ++i)
        own.sizes.push_back(slots.at(step.first_size + i));
      for (const auto& [role, term] : step.constants) own.constants[role.c_str()] = source_of(term);
      for (size_t i = 0; i < locations.size(); ++i) {
        const Role role = kernel.answer.kernel.program.buffers[i].role;
        const Location& location = locations[i];
        if (location.space == Location::Space::nowhere || role == Role::packed ||
            role == Role::sizes)
          continue;
        own.places[role.c_str()] = {
            block_of(plan, location),
            location.offset + (location.slot >= 0 ? slots[location.slot] : 0)};
      }
    }
  }

  PlanResult send(double seconds = 0) {
    run_.seconds = seconds;
    PlanResult result = worker_(run_, data_);
    const Outcome& outcome = result.outcomes.at(0);
    if (outcome.status == Status::wrong_result) reject("{}", outcome.reason);
    if (!outcome.ok()) fail("the model did not run on the worker: {}", outcome.reason);
    return result;
  }

  // Gives what the result has after the outputs, which it copies if they are wanted.
  std::string_view take_outputs(std::string_view data, std::span<void* const> outputs) const {
    for (size_t i = inputs_; i < arena_; ++i) {
      const auto bytes = static_cast<size_t>(run_.blocks[i].bytes);
      if (data.size() < bytes) fail("the worker's outputs are cut short");
      if (!outputs.empty()) data.copy(static_cast<char*>(outputs[i - inputs_]), bytes);
      data.remove_prefix(bytes);
    }
    return data;
  }

 private:
  int64_t add_data(const void* bytes, int64_t count) {
    data_.append(static_cast<const char*>(bytes), count);
    return std::ssize(data_) - count;
  }

  int64_t source_of(Term constant) {
    if (!sources_.contains(constant->place)) {
      ConstantBytes own;
      const Bytes& bytes = own.of(constant);
      sources_[constant->place] = add_data(bytes.data(), std::ssize(bytes));
    }
    return sources_.at(constant->place);
  }

  size_t kernel_number(const Answer& answer) {
    PlanRun::Kernel kernel = described(answer, default_max_error(answer.problem.workload.out));
    const size_t number =
        std::ranges::find(run_.kernels, kernel.program_id, &PlanRun::Kernel::program_id) -
        run_.kernels.begin();
    if (number == run_.kernels.size()) run_.kernels.push_back(std::move(kernel));
    return number;
  }

  size_t block_of(const LoadedPlan& plan, const Location& location) {
    if (location.space == Location::Space::input) return location.index;
    if (location.space == Location::Space::output) return inputs_ + location.index;
    if (location.space == Location::Space::workspace) return arena_;
    const auto [known, is_new] = buffers_.try_emplace(location.index, run_.blocks.size());
    const LoadedPlan::Block& block = plan.weights()[location.index];
    if (is_new) run_.blocks.push_back({block.bytes, add_data(block.memory.get(), block.bytes)});
    return known->second;
  }

  PlanRun run_;
  std::string data_;
  Worker worker_;
  Shape sizes_;
  size_t inputs_;
  size_t arena_ = 0;
  std::map<size_t, int64_t> sources_;  // The key is a term's place.
  std::map<size_t, size_t> buffers_;   // These are the blocks of the last plan's constants.
};

}  // namespace

PlanRun::Kernel described(const Answer& answer, double max_error) {
  return {answer.problem.workload, answer.kernel.candidate, answer.kernel.program.id(), max_error};
}

void run_remotely(const LoadedPlan& plan, std::span<const int64_t> sizes,
                  std::span<const void* const> inputs, std::span<void* const> outputs) {
  Errand errand(PlanRun::Purpose::run, *plan.plan().model, sizes, inputs);
  errand.add(plan);
  errand.take_outputs(errand.send().data, outputs);
}

RemoteTimes time_remotely(const std::vector<const LoadedPlan*>& plans,
                          std::span<const int64_t> sizes, std::span<const void* const> inputs,
                          double seconds) {
  constexpr double kLeastSeconds = 1e-3;
  Errand errand(PlanRun::Purpose::run, *plans.at(0)->plan().model, sizes, inputs);
  for (const LoadedPlan* plan : plans) errand.add(*plan);
  const PlanResult result = errand.send(std::max(seconds, kLeastSeconds));
  std::string_view rest = errand.take_outputs(result.data, {});
  RemoteTimes times{std::vector<std::vector<Values>>(plans.size()),
                    result.outcomes[0].conditions.throttled};
  do {
    for (size_t i = 0; i < plans.size(); ++i) {
      Values& turn = times.seconds[i].emplace_back(plans[i]->plan().steps.size());
      const size_t bytes = turn.size() * sizeof(double);
      if (rest.size() < bytes) fail("the worker's times are cut short");
      std::memcpy(turn.data(), rest.data(), bytes);
      rest.remove_prefix(bytes);
    }
  } while (!rest.empty());
  return times;
}

void fetch_packed_weights(LoadedPlan& plan) {
  const Lowered& model = *plan.plan().model;
  Errand errand(PlanRun::Purpose::pack, model, largest_sizes(model.dims()), {});
  errand.add(plan);
  plan.take_packed(errand.send().data);
}

}  // namespace hone::graph
