#include "client/service/stale.h"

#include <algorithm>

#include "client/output/model_report.h"
#include "client/service/service.h"
#include "kernels/runtime/discovery.h"

namespace hone {
namespace {

// A private server has no workers until it is asked for them, and then has this machine's devices.
std::vector<WorkerInfo> workers_at_hand(Service& service, const Options& options) {
  std::vector<WorkerInfo> workers;
  for (const WorkerStatus& worker : service.workers()) {
    if (worker.info.fault.empty()) workers.push_back(worker.info);
  }
  if (!options.server.empty() || !workers.empty()) return workers;
  CompileCache cache;
  for (const Offer& offer : discover_devices(cache).offers)
    workers.push_back({.targets = offer.targets, .toolchain = offer.toolchain});
  return workers;
}

bool offers(const WorkerInfo& worker, const Target& target) {
  return std::ranges::any_of(worker.targets,
                             [&](const Target& offer) { return offer.serves(target); });
}

// A worker that leaves compiling to others does not know what compiler it will get.
bool has_lost_its_toolchain(const Answer& best, const std::vector<WorkerInfo>& workers) {
  bool offered = false;
  for (const WorkerInfo& worker : workers) {
    if (!offers(worker, best.problem.target)) continue;
    if (worker.compiling != Compiling::here || worker.toolchain == best.kernel.toolchain)
      return false;
    offered = true;
  }
  return offered;
}

}  // namespace

std::vector<JobRequest> stale_requests(const Options& options) {
  std::vector<CountedWorkload> named;
  if (!options.inputs.empty()) named = required_inputs(options).workloads;
  if (options.server.empty() && !std::filesystem::exists(options.database))
    reject("{} does not exist", options.database.string());
  const std::unique_ptr<Service> service = open_service(options, Need::state);
  const std::vector<WorkerInfo> workers = workers_at_hand(*service, options);

  std::map<std::pair<std::string, Cache>, JobRequest> by_job;
  std::map<std::string, int> unserved;
  double total = 0;
  for (const Answer& best : service->winners()) {
    const Problem& problem = best.problem;
    const auto entry = std::ranges::find(named, problem.workload, &CountedWorkload::workload);
    if ((!named.empty() && entry == named.end()) || !options.wants(problem.target) ||
        options.cache.value_or(problem.cache) != problem.cache ||
        !(best.stale || best.kernel.doubt != Doubt::none ||
          has_lost_its_toolchain(best, workers))) {
      continue;
    }
    if (std::ranges::none_of(workers, [&](auto& each) { return offers(each, problem.target); })) {
      ++unserved[problem.target.name()];
      continue;
    }
    JobRequest& request = by_job[{problem.target.name(), problem.cache}];
    request.workloads.push_back({problem.workload, named.empty() ? 1 : entry->count});
    request.targets = {{problem.target.name()}};
    request.settings = options.settings;
    request.settings.cache = problem.cache;
    ++total;
  }
  for (const auto& [target, count] : unserved)
    remark(fmt::format("{} stale bests are for {}, which no worker offers", count, target));

  std::vector<JobRequest> requests;
  for (auto& [key, whole] : by_job) {
    const std::vector<CountedWorkload> all = std::move(whole.workloads);
    for (size_t first = 0; first < all.size(); first += kMaxJobItems) {
      JobRequest& request = requests.emplace_back(JobRequest{{}, whole.targets, whole.settings});
      request.allow_unverified = true;  // It was, when they were first tuned.
      request.name = options.job_name.empty() ? "stale bests" : options.job_name;
      for (size_t i = first; i < std::min(all.size(), first + kMaxJobItems); ++i)
        request.workloads.push_back(all[i]);
      request.settings.seconds *= static_cast<double>(request.workloads.size()) / total;
    }
  }
  return requests;
}

}  // namespace hone
