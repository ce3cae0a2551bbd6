#include "client/model/step_times.h"

#include "base/numbers.h"
#include "client/run/core_lock.h"
#include "kernels/lookup/lookup.h"
#include "kernels/lookup/roofline.h"
#include "kernels/verify/verifier.h"

namespace hone {
namespace {

constexpr double kProbeSeconds = 0.05;

// Gives its time, or 0 if it is wrong.
double probed_us(ModelSession& session, const Answer& answer) {
  if (session.is_remote())
    return session.check_remotely({answer}, PlanRun::Purpose::probe).at(0).time_us;
  const Workload& probe = answer.problem.workload;
  const std::shared_ptr<const graph::LoadedKernel> built = session.build({answer}).begin()->second;
  const DeviceLock device = lock_device(session.device(), DeviceLock::Use::timing);
  Verifier verifier(probe, session.device());
  const std::unique_ptr<Kernel> kernel = verifier.load(answer.kernel.program, built->library.path);
  if (!verifier.verify_once(*kernel, default_max_error(probe.out)).ok()) return 0;
  return median(kernel->take_samples(kProbeSeconds, Cache::warm).times_us);
}

Roofline probed_roofline(ModelSession& session, DataType dtype) {
  Roofline line;
  for (const Workload& probe : Roofline::probes(session.target(), dtype)) {
    const double time_us = probed_us(
        session, default_answer({session.problem(probe), default_max_error(probe.out)}, ""));
    if (time_us > 0)
      line.note({static_cast<double>(probe.macs()), static_cast<double>(tensor_bytes(probe))},
                time_us);
  }
  return line;
}

// A gather reads only the slices that it picks.
Demand demand_of(const graph::PlanStep& step, const Target& target) {
  Demand demand = Demand::of(step.workload, target, all_families());
  if (step.operands.contains(Role::indices)) {
    const auto written = static_cast<double>(tensor_of(step.workload, Role::output).bytes());
    demand.bytes = std::min(demand.bytes, 2 * written);
  }
  return demand;
}

}  // namespace

std::vector<StepTime> step_times(ModelSession& session, const graph::LoadedPlan& plan,
                                 const PlanTimes& times) {
  const std::vector<graph::PlanStep>& steps = plan.plan().steps;
  std::map<DataType, Roofline> lines;
  std::vector<Demand> demands;
  for (size_t i = 0; i < steps.size(); ++i) {
    const DataType dtype = steps[i].workload.dtype;
    if (!lines.contains(dtype)) lines[dtype] = probed_roofline(session, dtype);
    lines[dtype].note(demands.emplace_back(demand_of(steps[i], session.target())),
                      times.steps_us[i]);
  }
  std::vector<StepTime> all;
  all.reserve(steps.size());
  for (size_t i = 0; i < steps.size(); ++i) {
    all.push_back({printable(steps[i].name, 200), steps[i].text,
                   plan.kernels().at(steps[i].text)->answer.kernel.candidate.family,
                   times.steps_us[i], lines.at(steps[i].workload.dtype).least_us(demands[i])});
  }
  return all;
}

}  // namespace hone
