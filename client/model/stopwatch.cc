#include "client/model/stopwatch.h"

#include <numeric>

#include "base/clock.h"
#include "base/numbers.h"
#include "client/output/output.h"
#include "client/run/core_lock.h"
#include "graph/run/remote.h"

namespace hone {
namespace {

constexpr size_t kLeastTurns = 5;
constexpr size_t kMostSamples = 400;
// A plan that is this quick has weights that stay in the caches, and its first run of a turn only
// brings them back.
constexpr double kQuickSeconds = 0.02;
constexpr int kRunsInAQuickTurn = 4;
// Other work only ever adds time, so a low quantile is steadier than the median.
constexpr double kQuantile = 0.3;

}  // namespace

Stopwatch::Stopwatch(const graph::Lowered& model, Shape sizes)
    : model_(model),
      sizes_(std::move(sizes)),
      timed_sizes_{sizes_},
      untried_{Integers::zeros, Integers::ones},
      inputs_(seeded_arrays(model.at(model.inputs, sizes_), Integers::zeros_and_ones)) {
  for (const graph::Port& port : model.at(model.outputs, sizes_))
    outputs_.emplace_back(port.tensor.bytes());
}

Stopwatch::Stopwatch(const graph::Lowered& model, const std::optional<GivenInputs>& given)
    : Stopwatch(model, given ? given->sizes : largest_sizes(model.dims())) {
  if (given) {
    inputs_ = given->arrays;
    untried_.clear();
  } else {
    timed_sizes_ = timed_sizes(model.dims());
  }
}

Values Stopwatch::step_seconds(const graph::LoadedPlan& plan) {
  Values means(plan.plan().steps.size());
  Values own(means.size());
  for (const Shape& sizes : timed_sizes_) {
    run(plan, sizes, own);
    for (size_t step = 0; step < own.size(); ++step)
      means[step] += own[step] / static_cast<double>(timed_sizes_.size());
  }
  return means;
}

std::vector<const void*> Stopwatch::input_addresses() const {
  std::vector<const void*> inputs(inputs_.size());
  std::ranges::transform(inputs_, inputs.begin(), [](const Bytes& bytes) { return bytes.data(); });
  return inputs;
}

void Stopwatch::run(const graph::LoadedPlan& plan, const Shape& sizes, std::span<double> seconds) {
  if (workspace_bytes_ < plan.arena().bytes && is_host(plan.device().backend) && !plan.is_remote())
    workspace_ = plan.allocate(workspace_bytes_ = plan.arena().bytes);
  std::vector<void*> outputs(outputs_.size());
  std::ranges::transform(outputs_, outputs.begin(), [](Bytes& bytes) { return bytes.data(); });
  plan.run(sizes, input_addresses(), outputs, workspace_.get(), nullptr, seconds);
}

const Arrays& Stopwatch::run(const graph::LoadedPlan& plan) {
  for (;; untried_.pop_back()) try {
      run(plan, sizes_, {});
      untried_.clear();
      return outputs_;
    } catch (const Error& error) {
      if (untried_.empty() || error.kind() != ErrorKind::bad_input) throw;
      inputs_ = seeded_arrays(model_.at(model_.inputs, sizes_), untried_.back());
    }
}

// Each of its runs is a mean over the timed sizes, as it is here.
Stopwatch::Samples Stopwatch::sample_remotely(const std::vector<const graph::LoadedPlan*>& plans,
                                              double seconds) {
  if (!untried_.empty()) run(*plans.at(0));
  const auto count = static_cast<double>(timed_sizes_.size());
  Samples means(plans.size());
  for (const Shape& sizes : timed_sizes_) {
    const auto [own, was_throttled] =
        graph::time_remotely(plans, sizes, input_addresses(), seconds / count);
    if (was_throttled) remark("the worker's machine was throttled while it timed the model");
    for (size_t plan = 0; plan < plans.size(); ++plan) {
      const size_t steps = own[plan][0].size();
      if (means[plan].empty() || own[plan].size() < means[plan].size())
        means[plan].resize(own[plan].size(), Values(steps));
      for (size_t i = 0; i < means[plan].size() * steps; ++i)
        means[plan][i / steps][i % steps] += own[plan][i / steps][i % steps] / count;
    }
  }
  return means;
}

Stopwatch::Samples Stopwatch::sample_here(const std::vector<const graph::LoadedPlan*>& plans,
                                          double seconds) {
  const DeviceLock device = lock_device(plans.at(0)->device(), DeviceLock::Use::timing);
  const double start = steady_seconds();
  run(*plans.at(0));
  const bool is_quick = steady_seconds() - start < kQuickSeconds && timed_sizes_.size() == 1;
  Samples samples(plans.size());
  for (size_t turn = 0; turn < kLeastTurns ||
                        (steady_seconds() < start + seconds && samples[0].size() < kMostSamples);
       ++turn) {
    throw_if_stopped();
    for (size_t i = 0; i < plans.size(); ++i) {
      if (is_quick && plans.size() > 1) run(*plans[i], sizes_, {});
      for (int repeat = 0; repeat < (is_quick ? kRunsInAQuickTurn - 1 : 1); ++repeat)
        samples[i].push_back(step_seconds(*plans[i]));
    }
  }
  return samples;
}

std::vector<PlanTimes> Stopwatch::time(const std::vector<const graph::LoadedPlan*>& plans,
                                       double seconds) {
  const Samples samples =
      plans.at(0)->is_remote() ? sample_remotely(plans, seconds) : sample_here(plans, seconds);
  std::vector<PlanTimes> all;
  for (const std::vector<Values>& runs : samples) {
    PlanTimes& times = all.emplace_back();
    Values column(runs.size());
    for (size_t step = 0; step < runs[0].size(); ++step) {
      std::ranges::transform(runs, column.begin(), [&](const Values& each) { return each[step]; });
      times.steps_us.push_back(1e6 * quantile(column, kQuantile));
    }
    std::ranges::transform(runs, column.begin(), [](const Values& each) {
      return std::reduce(each.begin(), each.end());
    });
    times.total_us = 1e6 * median(column);
  }
  return all;
}

}  // namespace hone
