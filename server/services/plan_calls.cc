#include "server/services/plan_calls.h"

#include <set>

#include "base/clock.h"
#include "kernels/lookup/lookup.h"
#include "kernels/space/catalog.h"
#include "schema/rpc/convert.h"
#include "schema/workload_text.h"
#include "server/services/services.h"

namespace hone {
namespace {

constexpr double kLookSeconds = 0.01;
// The weights are packed, the plans run once, and they are timed for at least one turn.
constexpr double kPassesOfARun = 4;

// Counts bytes against the server's limit for as long as it lives.
class Allowance {
 public:
  explicit Allowance(std::atomic<int64_t>& held) : held_(held) {}
  Allowance(const Allowance&) = delete;
  Allowance& operator=(const Allowance&) = delete;
  ~Allowance() { held_ -= own_; }

  void take(int64_t bytes) {
    own_ += bytes;
    const int64_t all = held_ += bytes;
    if (own_ > kMostPlanRunBytes)
      reject("a worker runs models of {} GiB at most, packed weights included",
             kMostPlanRunBytes >> 30);
    if (all > kMostPlanRunBytes)
      fail(ErrorKind::exhausted, "the server has its limit of models in memory; try again later");
  }

 private:
  std::atomic<int64_t>& held_;
  int64_t own_ = 0;
};

// This is outside the coordinator's lock, since the spaces of a whole model take a while to build.
Lease lease_for(const PlanRun& run, const Target& target, const Families& families) {
  Lease lease{.target = target, .phase = Phase::final};
  std::set<std::string> ids;
  for (const auto& [workload, candidate, program_id, max_error] : run.kernels) {
    if (workload.custom() != nullptr) reject("a model has no custom kernels");
    validate_max_error(max_error, workload);
    const Catalog catalog = Catalog::of_every_family(workload, target, families);
    Program program = catalog.contains(candidate) ? catalog.generate(candidate) : Program{};
    if (program.run.empty() || program.id() != program_id)
      fail("the server makes another kernel for '{}', so it is another release of Hone",
           to_text(workload));
    if (!ids.insert(program_id).second) reject("a run has a kernel twice");
    lease.entries.push_back({std::move(program), max_error});
    lease.timeout_seconds = std::max(lease.timeout_seconds, longest_seconds(workload, target));
  }
  for (const PlanRun::Steps& plan : run.plans) {
    for (const PlanRun::Step& step : plan)
      lease.timeout_seconds +=
          kPassesOfARun * longest_seconds(run.kernels[step.kernel].workload, target);
  }
  lease.timeout_seconds += run.seconds;
  return lease;
}

PlanResult await_run(SharedCoordinator& shared, const grpc::ServerContext& context, Lease lease,
                     std::string data, size_t outcomes) {
  SharedCoordinator::Access coordinator(shared);
  PlanRuns& runs = coordinator->plan_runs();
  const double deadline =
      steady_seconds() + attach_seconds(!is_host(lease.target.backend), coordinator);
  while (!runs.has_worker(lease) && steady_seconds() < deadline) coordinator.await_news(0.1);
  lease.timeout_seconds += coordinator->options().timeout_seconds;
  const uint64_t id = runs.open(std::move(lease), std::move(data), outcomes);
  const std::shared_ptr<void> closer(nullptr, [&](void*) { runs.close(id); });
  coordinator.offer_work();
  while (!context.IsCancelled()) {
    if (std::optional<PlanResult> result = runs.take_result(id)) return *std::move(result);
    coordinator.await_news(kLookSeconds);
  }
  fail(ErrorKind::unavailable, "the caller has gone");
}

}  // namespace

void PlanCalls::serve(const grpc::ServerContext& context, Stream& stream) {
  v1::RunPlanRequest request;
  stream.Read(&request);
  const PlanRun run = parse_plan_run(request.json());
  Lease lease = lease_for(run, rpc::read(request.target()), server_.readers.families());
  lease.plan_run = request.json();
  Allowance allowance(held_bytes_);
  allowance.take(result_bytes(run, lease));
  std::string data;
  do {
    allowance.take(std::ssize(request.data()));
    data += request.data();
  } while (stream.Read(&request));

  const PlanResult result = await_run(server_.shared, context, std::move(lease), std::move(data),
                                      run.has_plans() ? 1 : run.kernels.size());
  v1::RunPlanResponse response;
  rpc::add_all(result.outcomes, response.mutable_outcomes());
  for (size_t at = 0; stream.Write(response) && at < result.data.size(); at += kPlanPieceBytes) {
    response.Clear();
    response.set_data(result.data.substr(at, kPlanPieceBytes));
  }
}

}  // namespace hone
