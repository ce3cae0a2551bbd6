#include <fstream>
#include <sstream>

#include "base/clock.h"
#include "kernels/custom/family.h"
#include "kernels/lookup/lookup.h"
#include "kernels/lookup/named_kernels.h"
#include "report/pages.h"
#include "schema/rpc/channel.h"
#include "schema/rpc/convert.h"
#include "schema/workload_text.h"
#include "server/services/batches.h"
#include "server/services/best_calls.h"
#include "server/services/plan_calls.h"
#include "server/services/services.h"
#include "store/snapshot.h"

namespace hone {
namespace {

using Access = SharedCoordinator::Access;
using grpc::ServerContext;

constexpr double kWatchSeconds = 0.25;
constexpr double kReturnSeconds = 60;  // A watcher whose network may be at fault gets so long.
constexpr int kMostWatches = 1000;
constexpr int kMostDownloads = 8;
constexpr int kMaxPage = 500;
constexpr size_t kPieceBytes = 1 << 20;

template <class Request>
int64_t page_size(const Request& request) {
  if (request.page_size() < 0) reject("page_size={} must not be negative", request.page_size());
  return request.page_size() == 0 ? kMaxPage : std::min(request.page_size(), kMaxPage);
}

// A page's token is the id of the last row before it.
template <class Request>
std::pair<int64_t, int64_t> read_page(const Request& request) {
  const int64_t last =
      request.page_token().empty() ? 0 : parse_integer(request.page_token()).value_or(-1);
  if (last < 0) reject("the page token '{}' is not one of ours", printable(request.page_token()));
  return {last, page_size(request)};
}

void require_owner(const Caller& caller, const JobRecord& job) {
  if (caller.role != TokenRole::admin && caller.token != job.owner) {
    fail(ErrorKind::forbidden, "only the token that submitted job {}, or an admin, can cancel it",
         job.id);
  }
}

void send(std::istream&& file, grpc::ServerWriter<v1::FilePiece>& stream) {
  std::string bytes(kPieceBytes, 0);
  v1::FilePiece piece;
  while (file.read(bytes.data(), kPieceBytes).gcount() > 0) {
    piece.set_data(bytes.data(), file.gcount());
    if (!stream.Write(piece)) return;
  }
  if (!file.eof()) fail("the file to send could not be read");
}

// One of a limited number, for as long as it lives.
class Seat {
 public:
  Seat(std::atomic<int>& taken, int most, const char* what) : taken_(taken) {
    if (++taken_ <= most) return;
    --taken_;
    fail(ErrorKind::exhausted, "the server has its limit of {} {}; try again later", most, what);
  }
  Seat(const Seat&) = delete;
  Seat& operator=(const Seat&) = delete;
  ~Seat() { --taken_; }

 private:
  std::atomic<int>& taken_;
};

// While it lives, the job has a watcher that it needs.
class Ownership {
 public:
  Ownership(SharedCoordinator& shared, int64_t job, double grace_seconds)
      : shared_(shared), job_(job), grace_seconds_(grace_seconds) {
    Access(shared_)->jobs().add_watcher(job_);
  }
  Ownership(const Ownership&) = delete;
  Ownership& operator=(const Ownership&) = delete;
  ~Ownership() { Access(shared_)->jobs().drop_watcher(job_, grace_seconds_); }

 private:
  SharedCoordinator& shared_;
  int64_t job_;
  double grace_seconds_;
};

class TunerService final : public TunerBase {
 public:
  explicit TunerService(ServerState& server) : server_(server) {}

  grpc::Status SubmitJob(ServerContext* context, const v1::SubmitJobRequest* message,
                         v1::Job* reply) override {
    const bool brings_code = std::ranges::any_of(
        message->workloads(), [](const auto& entry) { return !entry.kernel_json().empty(); });
    const Terms terms{"SubmitJob", brings_code ? TokenRole::custom : TokenRole::submit,
                      kSubmitCost + message->workloads_size()};
    return serve(server_, *context, terms, [&](const Caller& caller) {
      JobRequest request = rpc::read(*message);
      request.owner = caller.token;
      find_named_kernels(*message, request);
      prepare_custom(*context, request);
      *reply = rpc::to_message(submit(*context, request));
      server_.shared.flush();
    });
  }

  grpc::Status WatchJob(ServerContext* context, const v1::WatchJobRequest* request,
                        grpc::ServerWriter<v1::Job>* stream) override {
    const bool owns = request->cancel_on_disconnect();
    const Terms terms{"WatchJob", owns ? TokenRole::submit : TokenRole::read, kListCost};
    return serve(server_, *context, terms, [&](const Caller& caller) {
      if (owns) require_owner(caller, server_.status(request->job()).record);
      const Seat seat(watches_, kMostWatches, "watches");
      std::optional<Ownership> ownership;
      if (owns)
        ownership.emplace(server_.shared, request->job(), is_local(*context) ? 0 : kReturnSeconds);
      for (double due = 0; !context->IsCancelled(); due = steady_seconds() + kWatchSeconds) {
        JobStatus status = status_at(request->job(), due);
        admit(server_, *context, terms.role, 0);
        const bool ended = status.record.state != JobState::running;
        if (ended) {
          server_.shared.flush();
          status.results = results_of(server_.readers.store()->finals, status.record, families());
        }
        if (!stream->Write(rpc::to_message(status)) || ended) return;
      }
    });
  }

  grpc::Status ListJobs(ServerContext* context, const v1::ListJobsRequest* request,
                        v1::ListJobsResponse* reply) override {
    return read(*context, "ListJobs", kListCost, [&] {
      const auto [last, size] = read_page(*request);
      const std::vector<JobStatus> jobs = server_.jobs(last, size);
      size_t items = 0;
      for (const JobStatus& job : jobs) {
        *reply->add_jobs() = rpc::to_message(job);
        items += job.record.items.size();
        if (reply->jobs_size() < size && items < kMaxJobItems) continue;
        return reply->set_next_page_token(std::to_string(job.record.id));
      }
    });
  }

  grpc::Status CancelJob(ServerContext* context, const v1::CancelJobRequest* request,
                         v1::Job* reply) override {
    return serve(server_, *context, {"CancelJob", TokenRole::submit, kListCost},
                 [&](const Caller& caller) {
                   const JobRecord job = server_.status(request->job()).record;
                   require_owner(caller, job);
                   if (job.state == JobState::running) {
                     const Access coordinator(server_.shared);
                     coordinator->jobs().cancel(job.id);
                     coordinator.offer_work();
                   }
                   *reply = rpc::to_message(server_.status(job.id));
                   server_.shared.flush();
                 });
  }

  grpc::Status BatchGetBest(ServerContext* context, const v1::BatchGetBestRequest* batch,
                            v1::BatchGetBestResponse* reply) override {
    const int asked = batch->page_size() > 0 ? std::min(batch->page_size(), batch->requests_size())
                                             : batch->requests_size();
    return read(*context, "BatchGetBest", std::clamp(asked, 1, kMaxBatch),
                [&] { answer_batch(server_, *context, *batch, *reply); });
  }

  grpc::Status FindKernels(ServerContext* context, const v1::FindKernelsRequest* request,
                           v1::FindKernelsResponse* reply) override {
    return read(*context, "FindKernels", kListCost, [&] {
      rpc::add_all(kernels_for(server_.readers.store()->finals, rpc::read(request->workload()),
                               request->target()),
                   reply->mutable_workloads());
    });
  }

  grpc::Status ListBests(ServerContext* context, const v1::ListBestsRequest* request,
                         v1::ListBestsResponse* reply) override {
    return read(*context, "ListBests", kPageCost, [&] {
      const std::shared_ptr<const Store> store = server_.readers.store();
      const std::vector<Workload> workloads =
          store->finals.tuned_workloads(request->page_token(), page_size(*request));
      for (const Workload& workload : workloads)
        rpc::add_all(winners_of(store->finals, workload, families()), reply->mutable_bests());
      if (std::ssize(workloads) == page_size(*request))
        reply->set_next_page_token(to_text(workloads.back()));
    });
  }

  grpc::Status GetSnapshot(ServerContext* context, const v1::GetSnapshotRequest* request,
                           grpc::ServerWriter<v1::FilePiece>* stream) override {
    return read(*context, "GetSnapshot", kSnapshotCost, [&] {
      const Seat seat(downloads_, kMostDownloads, "downloads");
      const ScratchFolder scratch;
      const Path file = scratch.path() / "snapshot";
      SnapshotFilter filter{rpc::read_all(request->targets())};
      const std::string target = request->targets_size() == 1 ? request->targets(0).target() : "";
      for (const Workload& workload : rpc::read_all(request->workloads())) {
        std::ranges::move(kernels_for(server_.readers.store()->finals, workload, target),
                          std::back_inserter(filter.workloads));
      }
      // An empty choice means any target here, and not "cpu".
      for (int i = 0; i < request->targets_size(); ++i)
        filter.targets[i].target = request->targets(i).target();
      write_snapshot(server_.readers.store()->finals, filter, file);
      send(std::ifstream(file, std::ios::binary), *stream);
    });
  }

  grpc::Status GetReport(ServerContext* context, const v1::GetReportRequest* request,
                         grpc::ServerWriter<v1::FilePiece>* stream) override {
    return read(*context, "GetReport", kSnapshotCost, [&] {
      const Seat seat(downloads_, kMostDownloads, "downloads");
      const JobStatus job = server_.status(request->job());
      send(std::istringstream(job_report(*server_.readers.store(), job, families())), *stream);
    });
  }

  grpc::Status GetPlan(ServerContext* context, const v1::GetPlanRequest* request,
                       v1::Plan* reply) override {
    return read(*context, "GetPlan", kListCost, [&] {
      if (request->target().empty() || request->key().empty())
        reject("a plan is found by its target and its key");
      for (const PlanRecord& plan :
           server_.readers.store()->finals.plans(request->target(), request->key()))
        reply->set_json(to_json_text(plan));
    });
  }

  grpc::Status SavePlan(ServerContext* context, const v1::Plan* message,
                        v1::SavePlanResponse*) override {
    return serve(server_, *context, {"SavePlan", TokenRole::submit, kPageCost}, [&](const Caller&) {
      const PlanRecord plan = parse_plan_record(message->json());
      save_plan(Access(server_.shared).store().connection(), plan);
      server_.shared.flush();
    });
  }

  grpc::Status RunPlan(ServerContext* context, PlanCalls::Stream* stream) override {
    return serve(server_, *context, {"RunPlan", TokenRole::submit, kPageCost}, [&](const Caller&) {
      const Seat seat(watches_, kMostWatches, "watches");
      plan_calls_.serve(*context, *stream);
    });
  }

  grpc::Status ListTrials(ServerContext* context, const v1::ListTrialsRequest* request,
                          v1::ListTrialsResponse* reply) override {
    return read(*context, "ListTrials", kListCost, [&] {
      const auto [last, size] = read_page(*request);
      TrialFilter filter{
          .target = request->target(), .job = request->job(), .after_id = last, .limit = size};
      if (request->has_workload()) {
        filter.workload = one_kernel_for(server_.readers.store()->finals,
                                         rpc::read(request->workload()), request->target());
      }
      const std::vector<Trial> trials = server_.readers.store()->trials.list(filter);
      rpc::add_all(trials, reply->mutable_trials());
      if (std::ssize(trials) == size) reply->set_next_page_token(std::to_string(trials.back().id));
    });
  }

  grpc::Status ListWorkers(ServerContext* context, const v1::ListWorkersRequest*,
                           v1::ListWorkersResponse* reply) override {
    return read(*context, "ListWorkers", kListCost, [&] {
      const std::vector<WorkerStatus> workers = Access(server_.shared)->workers();
      rpc::add_all(workers, reply->mutable_workers());
    });
  }

 private:
  const Families& families() const { return server_.readers.families(); }

  grpc::Status read(const grpc::ServerContextBase& context, const char* method, double cost,
                    const std::function<void()>& handle) {
    return serve(server_, context, {method, TokenRole::read, cost},
                 [&](const Caller&) { handle(); });
  }

  // A name may stand for several sizes, and only its kernel's language tells the default target.
  void find_named_kernels(const v1::SubmitJobRequest& message, JobRequest& request) {
    const auto target = [&](int i) {
      return i < message.targets_size() ? message.targets(i).target() : "";
    };
    const std::shared_ptr<const Store> store = server_.readers.store();
    for (const auto& [workload, count] : std::exchange(request.workloads, {})) {
      for (Workload& each : kernels_for(store->finals, workload, target(0)))
        request.workloads.push_back({std::move(each), count});
      if (request.workloads.size() > kMaxJobItems)
        reject("the kernels' sizes are over the limit of {} items for one job", kMaxJobItems);
    }
    for (int i = 0; i < std::ssize(request.targets) && !request.workloads.empty(); ++i) {
      if (target(i).empty())
        request.targets[i].target = name(request.workloads[0].workload.usual_backend());
    }
  }

  // Outside the coordinator's lock, since a space can take seconds to build.
  void prepare_custom(const ServerContext& context, JobRequest& request) {
    for (CountedWorkload& entry : request.workloads) {
      if (entry.workload.custom() == nullptr) continue;
      admit(server_, context, TokenRole::custom, 0);
      entry.workload = with_definition(server_.readers.store()->finals, entry.workload);
      custom::require_tunable(entry.workload, request.allow_unverified);
    }
  }

  JobStatus submit(const ServerContext& context, const JobRequest& request) {
    Access coordinator(server_.shared);
    const bool for_gpu = std::ranges::any_of(
        request.targets, [](const TargetChoice& each) { return !is_host(each.backend()); });
    const double deadline = steady_seconds() + attach_seconds(for_gpu, coordinator);
    while (coordinator->jobs().lacks_worker(request) && steady_seconds() < deadline)
      coordinator.await_news(0.1);
    if (context.IsCancelled()) fail(ErrorKind::unavailable, "the caller has gone");
    const int64_t job = coordinator->jobs().submit(request);
    coordinator.offer_work();
    return coordinator->jobs().status(job);
  }

  // The job's status at time `due`, or as soon as it has ended.
  JobStatus status_at(int64_t job, double due) {
    {
      Access coordinator(server_.shared);
      while (coordinator->jobs().is_running(job) && steady_seconds() < due)
        coordinator.await_news(due - steady_seconds());
      if (coordinator->jobs().holds(job)) return coordinator->jobs().status(job);
    }
    JobStatus status = server_.status(job);
    if (status.record.state == JobState::running) fail("job {} is paused: {}", job, kJobPaused);
    return status;
  }

  ServerState& server_;
  PlanCalls plan_calls_{server_};
  std::atomic<int> watches_ = 0;
  std::atomic<int> downloads_ = 0;
};

}  // namespace

std::unique_ptr<grpc::Service> make_tuner_service(ServerState& server) {
  return std::make_unique<TunerService>(server);
}

}  // namespace hone
