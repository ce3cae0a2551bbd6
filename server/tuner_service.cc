#include "server/tuner_service.h"

#include "base/clock.h"
#include "hone/v1/tuner.grpc.pb.h"
#include "kernels/lookup.h"
#include "schema/rpc/channel.h"
#include "schema/rpc/convert.h"
#include "schema/store/snapshot.h"
#include "schema/workload_text.h"

namespace hone {
namespace {

using Access = SharedCoordinator::Access;
using grpc::ServerContext;

constexpr double kAttachSeconds = 5;
constexpr double kGpuAttachSeconds = 20;  // A driver that is not kept loaded starts slowly.
constexpr double kWatchSeconds = 0.25;
constexpr int kMaxPage = 500;
constexpr int kMaxBatch = 1000;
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

class TunerService final : public v1::Tuner::Service {
 public:
  TunerService(SharedCoordinator& shared, const Path& database)
      : shared_(shared), database_(std::filesystem::absolute(database)) {}

  grpc::Status SubmitJob(ServerContext* context, const v1::SubmitJobRequest* message,
                         v1::Job* reply) override {
    return rpc::status_of([&] {
      const JobRequest request = rpc::read(*message);
      Access coordinator(shared_);
      // Workers that were started together with the server may not have attached yet.
      const bool none_yet = coordinator->workers().empty();
      const bool for_gpu =
          std::any_of(request.targets.begin(), request.targets.end(),
                      [](const TargetChoice& each) { return each.backend() != Backend::cpu; });
      const double deadline =
          steady_seconds() + (none_yet && for_gpu ? kGpuAttachSeconds : kAttachSeconds);
      while (!coordinator->can_place(request) && steady_seconds() < deadline) coordinator.wait(0.1);
      coordinator.require_running();
      if (context->IsCancelled()) return;
      *reply = rpc::to_message(coordinator->status(coordinator->submit(request), false));
      coordinator.notify();
    });
  }

  grpc::Status WatchJob(ServerContext* context, const v1::WatchJobRequest* request,
                        grpc::ServerWriter<v1::Job>* stream) override {
    return rpc::status_of([&] {
      double due = 0;
      while (!context->IsCancelled()) {
        const JobStatus status = status_at(request->job(), due);
        due = steady_seconds() + kWatchSeconds;
        if (!stream->Write(rpc::to_message(status))) break;
        if (status.record.state != JobState::running) return;
      }
      if (request->cancel_on_disconnect()) cancel(request->job());
    });
  }

  grpc::Status ListJobs(ServerContext*, const v1::ListJobsRequest* request,
                        v1::ListJobsResponse* reply) override {
    return rpc::status_of([&] {
      const auto [last, size] = read_page(*request);
      const std::vector<JobStatus> jobs = Access(shared_)->jobs(last, size);
      rpc::add_all(jobs, reply->mutable_jobs());
      if (std::ssize(jobs) == size)
        reply->set_next_page_token(std::to_string(jobs.back().record.id));
    });
  }

  grpc::Status CancelJob(ServerContext*, const v1::CancelJobRequest* request,
                         v1::Job* reply) override {
    return rpc::status_of([&] { *reply = rpc::to_message(cancel(request->job())); });
  }

  grpc::Status GetBest(ServerContext*, const v1::GetBestRequest* request,
                       v1::Best* reply) override {
    return rpc::status_of([&] { *reply = best(*request); });
  }

  grpc::Status BatchGetBest(ServerContext*, const v1::BatchGetBestRequest* batch,
                            v1::BatchGetBestResponse* reply) override {
    return rpc::status_of([&] {
      if (batch->requests_size() > kMaxBatch) {
        reject("a batch of {} is over the limit of {}", batch->requests_size(), kMaxBatch);
      }
      for (const v1::GetBestRequest& request : batch->requests()) {
        v1::BatchGetBestResponse::Result& result = *reply->add_results();
        try {
          *result.mutable_best() = best(request);
        } catch (const Error& error) {
          result.set_error(error.what());
        }
      }
    });
  }

  grpc::Status ListBests(ServerContext*, const v1::ListBestsRequest* request,
                         v1::ListBestsResponse* reply) override {
    return rpc::status_of([&] {
      const Families& families = Access(shared_)->families();
      const Store store = Store::open_for_reading(database_);
      const std::vector<Workload> workloads =
          store.tuned_workloads(request->page_token(), page_size(*request));
      for (const Workload& workload : workloads)
        rpc::add_all(winners_of(store, workload, families), reply->mutable_bests());
      if (std::ssize(workloads) == page_size(*request))
        reply->set_next_page_token(to_text(workloads.back()));
    });
  }

  grpc::Status GetSnapshot(ServerContext*, const v1::GetSnapshotRequest* request,
                           grpc::ServerWriter<v1::SnapshotPiece>* stream) override {
    return rpc::status_of([&] {
      const ScratchFolder scratch;
      const Path file = scratch.path() / "snapshot";
      SnapshotFilter filter{rpc::read_all(request->targets()), rpc::read_all(request->workloads())};
      // An empty choice means any target here, and not "cpu".
      for (int i = 0; i < request->targets_size(); ++i)
        filter.targets[i].target = request->targets(i).target();
      write_snapshot(Store::open_for_reading(database_), filter, file);
      const std::string bytes = read_file(file, SIZE_MAX);
      v1::SnapshotPiece piece;
      for (size_t at = 0; at < bytes.size(); at += kPieceBytes) {
        piece.set_data(bytes.substr(at, kPieceBytes));
        if (!stream->Write(piece)) break;
      }
    });
  }

  grpc::Status ListTrials(ServerContext*, const v1::ListTrialsRequest* request,
                          v1::ListTrialsResponse* reply) override {
    return rpc::status_of([&] {
      const auto [last, size] = read_page(*request);
      TrialFilter filter{
          .target = request->target(), .job = request->job(), .after_id = last, .limit = size};
      if (request->has_workload()) filter.workload = rpc::read(request->workload());
      const std::vector<Trial> trials = Access(shared_).store().trials(filter);
      rpc::add_all(trials, reply->mutable_trials());
      if (std::ssize(trials) == size) reply->set_next_page_token(std::to_string(trials.back().id));
    });
  }

  grpc::Status ListWorkers(ServerContext*, const v1::ListWorkersRequest*,
                           v1::ListWorkersResponse* reply) override {
    return rpc::status_of([&] {
      const std::vector<WorkerStatus> workers = Access(shared_)->workers();
      for (const WorkerStatus& worker : workers) {
        v1::ListWorkersResponse::Entry& entry = *reply->add_workers();
        *entry.mutable_worker() = rpc::to_message(worker.info);
        entry.set_job(worker.job);
      }
    });
  }

 private:
  // The job's status at time `due`, or as soon as it has ended.
  JobStatus status_at(int64_t job, double due) {
    Access coordinator(shared_);
    while (coordinator->is_running(job) && steady_seconds() < due) {
      coordinator.wait(due - steady_seconds());
    }
    return coordinator->status(job, true);
  }

  JobStatus cancel(int64_t job) {
    const Access coordinator(shared_);
    coordinator->cancel(job);
    coordinator.notify();
    return coordinator->status(job, false);
  }

  v1::Best best(const v1::GetBestRequest& request) {
    const Workload workload = rpc::read(request.workload());
    Query query{{workload, {}, rpc::read_enum<Cache>("cache", request.cache())},
                rpc::read_max_error(request.max_error()).value_or(default_max_error(workload.out)),
                request.family()};
    const Access coordinator(shared_);
    query.problem.target = coordinator->resolve(rpc::read(request.target()));
    return rpc::to_message(look_up(coordinator.store(), query, coordinator->families()),
                           request.with_program());
  }

  SharedCoordinator& shared_;
  Path database_;  // Long reads open it for themselves, so that results are stored meanwhile.
};

}  // namespace

std::unique_ptr<grpc::Service> make_tuner_service(SharedCoordinator& shared, const Path& database) {
  return std::make_unique<TunerService>(shared, database);
}

}  // namespace hone
