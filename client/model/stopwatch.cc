#include "client/model/stopwatch.h"

#include <numeric>

#include "base/clock.h"
#include "base/numbers.h"
#include "client/run/core_lock.h"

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

Stopwatch::Stopwatch(const graph::Lowered& model, std::optional<Arrays> given) : model_(model) {
  if (!given) untried_ = {Integers::zeros, Integers::ones};
  inputs_ = given ? *std::move(given) : seeded_arrays(model.inputs, Integers::zeros_and_ones);
  for (const graph::Port& port : model.outputs) outputs_.emplace_back(port.tensor.bytes());
}

void Stopwatch::run(const graph::LoadedPlan& plan, std::span<double> seconds) {
  if (workspace_bytes_ < plan.arena().bytes)
    workspace_ = plan.allocate(workspace_bytes_ = plan.arena().bytes);
  std::vector<const void*> inputs(inputs_.size());
  std::vector<void*> outputs(outputs_.size());
  std::ranges::transform(inputs_, inputs.begin(), [](const Bytes& bytes) { return bytes.data(); });
  std::ranges::transform(outputs_, outputs.begin(), [](Bytes& bytes) { return bytes.data(); });
  plan.run(inputs, outputs, workspace_.get(), nullptr, seconds);
}

const Arrays& Stopwatch::run(const graph::LoadedPlan& plan) {
  for (;; untried_.pop_back()) try {
      run(plan, {});
      untried_.clear();
      return outputs_;
    } catch (const Error& error) {
      if (untried_.empty()) throw;
      inputs_ = seeded_arrays(model_.inputs, untried_.back());
    }
}

std::vector<PlanTimes> Stopwatch::time(const std::vector<const graph::LoadedPlan*>& plans,
                                       double seconds) {
  const DeviceLock cores = lock_cores(DeviceLock::Use::timing);
  const double start = steady_seconds();
  run(*plans.at(0));
  const bool is_quick = steady_seconds() - start < kQuickSeconds;
  std::vector<std::vector<Values>> samples(plans.size());  // They go by plan, run and step.
  for (size_t turn = 0; turn < kLeastTurns ||
                        (steady_seconds() < start + seconds && samples[0].size() < kMostSamples);
       ++turn) {
    throw_if_stopped();
    for (size_t i = 0; i < plans.size(); ++i) {
      if (is_quick && plans.size() > 1) run(*plans[i], {});
      for (int repeat = 0; repeat < (is_quick ? kRunsInAQuickTurn - 1 : 1); ++repeat)
        run(*plans[i], samples[i].emplace_back(plans[i]->plan().steps.size()));
    }
  }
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
