#include "worker/runner/placed_plans.h"

#include <numeric>

#include "base/clock.h"
#include "base/numbers.h"
#include "base/resources.h"
#include "kernels/runtime/indices.h"
#include "schema/ranges.h"

namespace hone {
namespace {

constexpr int kFewestTurns = 5;
constexpr int kMostTurns = 400;
// Turns that take longer than this together are not repeated for the sake of their number.
constexpr double kSecondsOfSlowTurns = 3;

}  // namespace

PlacedPlans::PlacedPlans(PlanRun run, const std::vector<Built>& kernels, const Device& device,
                         std::span<const std::byte> data)
    : run_(std::move(run)),
      device_(device),
      data_(data),
      stream_(backend_of(device.backend).open_stream(device)) {
  int64_t bytes = 0;
  for (const PlanRun::Block& block : run_.blocks) bytes += block.bytes;
  for (const PlanRun::Steps& plan : run_.plans) {
    for (const PlanRun::Step& step : plan) bytes += kernels[step.kernel].first.bytes(Role::packed);
  }
  if (device.address.empty()) require_memory(bytes, "the model");
  for (const auto& [program, binary] : kernels)
    kernels_.push_back(backend_of(device.backend).load(program, binary, device, stream_.get()));
  for (const PlanRun::Block& block : run_.blocks)
    blocks_.push_back(filled(block.source, block.bytes));
  for (PlanRun::Steps& plan : run_.plans) {
    std::vector<Step>& steps = plans_.emplace_back();
    for (PlanRun::Step& step : plan) {
      const Program& program = kernels[step.kernel].first;
      pack(steps.emplace_back(placed(step, program)), program);
    }
  }
}

// Without a source it has zeros, so that equal weights give equal files.
Memory PlacedPlans::filled(int64_t source, int64_t bytes) const {
  if (source >= 0 && source > std::ssize(data_) - bytes)
    fail("a buffer lies outside the run's data");
  Memory memory = kernels_[0]->allocate(bytes);
  if (bytes > 0)
    kernels_[0]->upload(memory.get(), source < 0 ? Bytes(bytes).data() : data_.data() + source,
                        bytes, stream_.get());
  return memory;
}

PlacedPlans::Step PlacedPlans::placed(PlanRun::Step& given, const Program& program) const {
  const SizeRanges ranges = ranges_of(program.workload);
  if (given.sizes.size() != ranges.size()) fail("a step needs a size for each of its ranges");
  require_within(ranges, given.sizes);
  Step step{&given, kernels_[given.kernel].get(),
            tensors_of(ranges.empty() ? program.workload : at_sizes(program.workload, given.sizes)),
            program.bytes(Role::packed)};
  step.addresses.set(Role::sizes, given.sizes.data());
  const Backend& backend = backend_of(device_.backend);
  std::map<Role, std::pair<PlanRun::Place, int64_t>> spans;
  for (const Buffer& buffer : program.buffers) {
    const auto place = given.places.find(buffer.role.c_str());
    if (place == given.places.end() || buffer.role == Role::packed || buffer.role == Role::sizes)
      continue;
    const auto [block, offset] = place->second;
    const auto tensor = std::ranges::find(step.tensors, buffer.role, &Tensor::role);
    const int64_t bytes = tensor != step.tensors.end() ? tensor->span_bytes() : buffer.bytes;
    if (offset < 0 || offset > run_.blocks[block].bytes - bytes)
      fail("the {} of '{}' lies outside its block", buffer.name, printable(given.name));
    if (bytes == 0) continue;
    spans[buffer.role] = {place->second, bytes};
    const int64_t skip = backend.has_addresses() ? 0 : offset % backend.plan_alignment();
    step.memory.push_back(step.kernel->part_of(blocks_[block], offset - skip, skip + bytes));
    step.addresses.set(buffer.role, step.memory.back().get(), skip);
  }
  // A kernel may keep offsets in its scratch, which no operand must overwrite.
  if (auto scratch = spans.extract(Role::workspace)) {
    const auto [own, own_bytes] = scratch.mapped();
    for (const auto& [role, span] : spans) {
      if (span.first.block == own.block && span.first.offset < own.offset + own_bytes &&
          own.offset < span.first.offset + span.second)
        fail("the scratch of '{}' overlaps its {}", printable(given.name), role.c_str());
    }
  }
  return step;
}

void PlacedPlans::pack(Step& step, const Program& program) const {
  step.addresses.set(Role::packed, step.memory.emplace_back(filled(-1, step.packed_bytes)).get());
  Addresses addresses;
  addresses.set(Role::packed, step.addresses[Role::packed]);
  Shape largest = largest_sizes(ranges_of(program.workload));
  addresses.set(Role::sizes, largest.data());
  std::vector<Memory> constants;
  for (const Buffer& buffer : program.buffers) {
    const auto source = step.given->constants.find(buffer.role.c_str());
    if (source != step.given->constants.end() && !is_of_program(buffer.role))
      addresses.set(buffer.role,
                    constants.emplace_back(filled(source->second, buffer.bytes)).get());
  }
  step.kernel->launch(Stage::pack, addresses, stream_.get());
  step.kernel->wait(stream_.get());
}

void PlacedPlans::copy_weights(std::byte* result) const {
  for (const Step& step : plans_[0]) {
    if (step.packed_bytes > 0)
      step.kernel->download(step.addresses[Role::packed], result, step.packed_bytes, stream_.get());
    result += step.packed_bytes;
  }
}

void PlacedPlans::check_indices(const Step& step) const {
  const auto indices = std::ranges::find(step.tensors, Role::indices, &Tensor::role);
  if (step.given->index_limit == 0 || indices == step.tensors.end()) return;
  const hone_compiled::IndexCheck check{step.given->index_limit, indices->elements(),
                                        indices->element == Element::s64};
  Bytes bytes(check.bytes());
  step.kernel->download(step.addresses[Role::indices], bytes.data(), bytes.size(), stream_.get());
  if (!check.passes(bytes.data(), nullptr))
    reject("the node '{}' gets an index that is not among its {} entries",
           printable(step.given->name), check.limit);
}

void PlacedPlans::run_once(std::byte* result) const {
  for (const Step& step : plans_[0]) {
    check_indices(step);
    step.kernel->launch(Stage::run, step.addresses, stream_.get());
  }
  for (size_t i = 0; i < blocks_.size(); ++i) {
    const int64_t bytes = run_.blocks[i].is_returned ? run_.blocks[i].bytes : 0;
    if (bytes > 0) kernels_[0]->download(blocks_[i].get(), result, bytes, stream_.get());
    result += bytes;
  }
  kernels_[0]->wait(stream_.get());
}

// A GPU takes time of its own to wait after each step. So those times only share out that of a
// plain run.
void PlacedPlans::time_by_clock(const std::vector<Step>& plan, std::span<double> seconds) const {
  double before = steady_seconds();
  for (size_t i = 0; i < plan.size(); ++i) {
    plan[i].kernel->launch(Stage::run, plan[i].addresses, stream_.get());
    plan[i].kernel->wait(stream_.get());
    const double now = steady_seconds();
    seconds[i] = now - std::exchange(before, now);
  }
  if (is_host(device_.backend)) return;
  for (const Step& step : plan) step.kernel->launch(Stage::run, step.addresses, stream_.get());
  kernels_[0]->wait(stream_.get());
  const double scale = (steady_seconds() - before) / std::reduce(seconds.begin(), seconds.end());
  for (double& each : seconds) each *= scale;
}

std::vector<double> PlacedPlans::time() const {
  std::vector<std::unique_ptr<Recording>> recordings;
  recordings.reserve(plans_.size());
  for (const std::vector<Step>& plan : plans_) {
    recordings.push_back(
        backend_of(device_.backend).record(device_, plan.size(), [&plan](size_t at, void* stream) {
          plan[at].kernel->launch(Stage::run, plan[at].addresses, stream);
        }));
  }
  std::vector<double> all;
  const double start = steady_seconds();
  for (int turn = 0; turn < kMostTurns; ++turn) {
    for (size_t i = 0; i < plans_.size(); ++i) {
      all.resize(all.size() + plans_[i].size());
      const std::span<double> own = std::span(all).last(plans_[i].size());
      // The first of two runs brings the plan's own weights back into the caches.
      for (int pass = turn > 0 && plans_.size() > 1 ? 0 : 1; pass < 2; ++pass)
        recordings[i] ? recordings[i]->time_steps(own) : time_by_clock(plans_[i], own);
    }
    const double spent = steady_seconds() - start;
    if (spent >= run_.seconds && (turn + 1 >= kFewestTurns || spent > kSecondsOfSlowTurns)) break;
  }
  return all;
}

}  // namespace hone
