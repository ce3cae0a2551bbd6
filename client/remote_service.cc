#include "client/remote_service.h"

#include "hone/v1/tuner.grpc.pb.h"
#include "schema/rpc/channel.h"
#include "schema/rpc/convert.h"

namespace hone {
namespace {

constexpr double kCallSeconds = 60;
constexpr double kDownloadSeconds = 1800;

class RemoteService : public Service {
 public:
  RemoteService(const std::string& address, std::unique_ptr<ServerHold> hold)
      : hold_(std::move(hold)),
        address_(address),
        stub_(v1::Tuner::NewStub(rpc::open_channel(address))) {}

  Answer best(const Workload& workload, const TargetChoice& choice,
              const JobSettings& settings) override {
    v1::GetBestRequest request;
    *request.mutable_workload() = rpc::to_message(workload);
    *request.mutable_target() = rpc::to_message(choice);
    request.set_cache(rpc::enum_message<v1::Cache>(settings.cache));
    request.set_max_error(settings.max_error.value_or(0));
    request.set_family(settings.family);
    request.set_with_program(true);
    return rpc::read(call(&Stub::GetBest, request));
  }

  std::vector<Answer> winners() override {
    return all_pages(&Stub::ListBests, v1::ListBestsRequest(), &v1::ListBestsResponse::bests);
  }

  void write_snapshot(const SnapshotFilter& filter, const Path& path) override {
    v1::GetSnapshotRequest request;
    rpc::add_all(filter.targets, request.mutable_targets());
    rpc::add_all(filter.workloads, request.mutable_workloads());
    const auto context = rpc::context_with_deadline(kDownloadSeconds);
    const auto stream = stub_->GetSnapshot(context.get(), request);
    std::string bytes;
    for (v1::SnapshotPiece piece; stream->Read(&piece);) bytes += piece.data();
    rpc::check(stream->Finish(), address_);
    write_file(path, bytes);
  }

  std::vector<Trial> trials(TrialFilter filter) override {
    v1::ListTrialsRequest request;
    if (filter.workload) *request.mutable_workload() = rpc::to_message(*filter.workload);
    request.set_target(filter.target);
    request.set_job(filter.job);
    return all_pages(&Stub::ListTrials, request, &v1::ListTrialsResponse::trials);
  }

  std::vector<JobStatus> jobs() override {
    return all_pages(&Stub::ListJobs, v1::ListJobsRequest(), &v1::ListJobsResponse::jobs);
  }

  std::vector<WorkerStatus> workers() override {
    const v1::ListWorkersResponse response = call(&Stub::ListWorkers, v1::ListWorkersRequest());
    std::vector<WorkerStatus> workers;
    for (const auto& entry : response.workers())
      workers.push_back({rpc::read(entry.worker()), entry.job()});
    return workers;
  }

  JobStatus submit(const JobRequest& request) override {
    return rpc::read(call(&Stub::SubmitJob, rpc::to_message(request)));
  }

  JobStatus cancel(int64_t job) override {
    v1::CancelJobRequest request;
    request.set_job(job);
    return rpc::read(call(&Stub::CancelJob, request));
  }

  JobStatus watch(int64_t job, bool owned, const Update& update) override {
    v1::WatchJobRequest request;
    request.set_job(job);
    request.set_cancel_on_disconnect(owned);
    grpc::ClientContext context;
    const auto stream = stub_->WatchJob(&context, request);
    JobStatus status;
    for (v1::Job message; stream->Read(&message);) {
      status = rpc::read(message);
      if (status.record.state != JobState::running || update(status)) continue;
      context.TryCancel();
      return status;
    }
    const grpc::Status end = stream->Finish();
    if (status.record.state == JobState::running) rpc::check(end, address_);
    return status;
  }

 private:
  using Stub = v1::Tuner::Stub;
  template <class Request, class Response>
  using Method = grpc::Status (Stub::*)(grpc::ClientContext*, const Request&, Response*);
  template <class Response, class Row>
  using Rows = const google::protobuf::RepeatedPtrField<Row>& (Response::*)() const;

  template <class Request, class Response>
  Response call(Method<Request, Response> method, const Request& request) {
    Response response;
    const auto context = rpc::context_with_deadline(kCallSeconds);
    rpc::check((*stub_.*method)(context.get(), request, &response), address_);
    return response;
  }

  template <class Request, class Response, class Row>
  std::vector<decltype(rpc::read(Row()))> all_pages(Method<Request, Response> method,
                                                    Request request, Rows<Response, Row> rows) {
    std::vector<decltype(rpc::read(Row()))> values;
    do {
      const Response page = call(method, request);
      for (const Row& row : (page.*rows)()) values.push_back(rpc::read(row));
      request.set_page_token(page.next_page_token());
    } while (!request.page_token().empty());
    return values;
  }

  std::unique_ptr<ServerHold> hold_;  // Let go of last.
  std::string address_;
  std::unique_ptr<Stub> stub_;
};

}  // namespace

std::unique_ptr<Service> make_remote_service(const std::string& address,
                                             std::unique_ptr<ServerHold> hold) {
  rpc::quiet_grpc();
  return std::make_unique<RemoteService>(address, std::move(hold));
}

}  // namespace hone
