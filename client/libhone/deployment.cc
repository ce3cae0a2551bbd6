#include "client/libhone/deployment.h"

#include "kernels/lookup/lookup.h"
#include "kernels/lookup/named_kernels.h"
#include "kernels/runtime/discovery.h"
#include "schema/custom/named_kernel.h"
#include "schema/workload_text.h"

namespace hone {
namespace {

Target target_of_device(const TargetChoice& choice, int number) {
  const std::vector<FoundDevice> gpus = backend_of(choice.backend()).find_devices();
  for (const FoundDevice& gpu : gpus) {
    if (gpu.device.number == number) return resolve_target(choice, {[&] { return gpu.targets; }});
  }
  reject("there is no device={}: {} has {} here, numbered from 0", number, name(choice.backend()),
         gpus.size());
}

}  // namespace

std::pair<Workload, Request> Deployment::read(std::string_view text,
                                              std::string_view options) const {
  Workload workload = parse_workload(text);
  if (const auto* named = workload.as<NamedKernel>()) {
    const Request first = parse_request(options, named->backend.value_or(kHostBackend));
    workload = one_kernel_for(snapshot_, workload, first.named_target);
  }
  return {workload, parse_request(options, workload.usual_backend())};
}

Query Deployment::query_for(const Workload& workload, const Request& request) const {
  const JobSettings& settings = request.settings;
  return {{workload, target_for(request), settings.cache},
          settings.max_error_for(workload),
          settings.family};
}

Target Deployment::target_for(const Request& request) const {
  const TargetChoice& choice = request.choice;
  const std::tuple key(choice.target, choice.isa, choice.threads, request.device.value_or(-1));
  const std::lock_guard lock(mutex_);
  if (const auto known = targets_.find(key); known != targets_.end()) return known->second;
  return targets_[key] = request.device
                             ? target_of_device(choice, *request.device)
                             : resolve_target(choice, {[&] { return local_targets(choice); },
                                                       [&] { return stored_targets(snapshot_); }});
}

Answer Deployment::describe(const Query& query, const Request& request) const {
  const auto figures = [&](const Problem& problem) { return snapshot_.figures(problem); };
  std::optional<Answer> exact = exact_match(figures, query);
  return exact ? std::move(*exact) : answer(query, request);
}

Answer Deployment::answer(const Query& query, const Request& request) const {
  Answer found = look_up(snapshot_, query);
  if (found.match == Match::exact) return found;
  try {
    misses_.add(query.problem);
  } catch (const Error& error) {
    found.add_note(error.what());
  }
  if (request.require_exact) {
    fail(ErrorKind::not_found, "no exact match for '{}' on {} within max_error {:g}",
         to_text(query.problem.workload), query.problem.target.name(), query.max_error);
  }
  return found;
}

}  // namespace hone
