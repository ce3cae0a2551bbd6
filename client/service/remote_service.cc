#include "client/service/remote_service.h"

#include "client/service/interruptible.h"
#include "hone/v1/tuner.grpc.pb.h"
#include "kernels/lookup/lookup.h"
#include "schema/custom/named_kernel.h"
#include "schema/rpc/channel.h"
#include "schema/rpc/convert.h"
#include "schema/rpc/secrets.h"

namespace hone {
namespace {

constexpr double kCallSeconds = 60;
constexpr double kDownloadSeconds = 1800;

class RemoteService : public Service {
 public:
  explicit RemoteService(std::unique_ptr<Connection> connection)
      : connection_(std::move(connection)) {}

  std::vector<Answer> bests(const std::vector<Question>& questions, const JobSettings& settings,
                            bool with_programs) override {
    v1::GetBestRequest request;
    request.set_cache(rpc::enum_message<v1::Cache>(settings.cache));
    request.set_max_error(settings.max_error.value_or(0));
    request.set_family(settings.family);
    request.set_with_program(with_programs);
    std::vector<Answer> answers;
    for (const auto& [workload, target] : questions) {
      *request.mutable_target() = rpc::to_message(target);
      answers.push_back(best(workload, request));
    }
    return answers;
  }

  std::vector<Workload> kernels(const Workload& named, const std::string& target) override {
    v1::FindKernelsRequest request;
    *request.mutable_workload() = rpc::to_message(named);
    request.set_target(target);
    return rpc::read_all(call(&Stub::FindKernels, request).workloads());
  }

  std::vector<Answer> winners() override {
    return all_pages(&Stub::ListBests, v1::ListBestsRequest(), &v1::ListBestsResponse::bests);
  }

  std::optional<PlanRecord> plan(const std::string& target, const std::string& key) override {
    v1::GetPlanRequest request;
    request.set_target(target);
    request.set_key(key);
    const v1::Plan found = call(&Stub::GetPlan, request);
    return found.json().empty() ? std::nullopt : std::optional(parse_plan_record(found.json()));
  }

  void save_plan(const PlanRecord& plan) override {
    v1::Plan message;
    message.set_json(to_json_text(plan));
    call(&Stub::SavePlan, message);
  }

  PlanResult run_plan(const Target& target, const PlanRun& run, const std::string& data) override {
    PlanResult result;
    connection_->insist([&] {
      grpc::ClientContext context;
      Stub tuner = stub();
      const auto stream = tuner.RunPlan(&context);
      call_until_stopped(context, [&] {
        v1::RunPlanRequest request;
        *request.mutable_target() = rpc::to_message(target);
        request.set_json(to_json_text(run));
        for (size_t at = 0; stream->Write(request) && at < data.size(); at += kPlanPieceBytes) {
          request.Clear();
          request.set_data(data.substr(at, kPlanPieceBytes));
        }
        stream->WritesDone();
        result = {};
        for (v1::RunPlanResponse response; stream->Read(&response);) {
          for (const v1::Outcome& each : response.outcomes())
            result.outcomes.push_back(rpc::read(each));
          result.data += response.data();
        }
        check(stream->Finish());
      });
    });
    return result;
  }

  void write_snapshot(const SnapshotFilter& filter, const Path& path) override {
    v1::GetSnapshotRequest request;
    rpc::add_all(filter.targets, request.mutable_targets());
    rpc::add_all(filter.workloads, request.mutable_workloads());
    write_file(path, download(&Stub::GetSnapshot, request));
  }

  std::string report(int64_t job) override {
    v1::GetReportRequest request;
    request.set_job(job);
    return download(&Stub::GetReport, request);
  }

  void for_each_trial(TrialFilter filter, const std::function<void(Trial&)>& visit) override {
    v1::ListTrialsRequest request;
    if (filter.workload) *request.mutable_workload() = rpc::to_message(*filter.workload);
    request.set_target(filter.target);
    request.set_job(filter.job);
    for_each_row(&Stub::ListTrials, request, &v1::ListTrialsResponse::trials,
                 [&](Trial trial) { visit(trial); });
  }

  std::vector<JobStatus> jobs() override {
    return all_pages(&Stub::ListJobs, v1::ListJobsRequest(), &v1::ListJobsResponse::jobs);
  }

  std::vector<WorkerStatus> workers() override {
    return rpc::read_all(call(&Stub::ListWorkers, v1::ListWorkersRequest()).workers());
  }

  JobStatus submit(const JobRequest& request) override {
    v1::SubmitJobRequest message = rpc::to_message(request);
    message.set_request_id(rpc::random_secret());
    return rpc::read(call(&Stub::SubmitJob, message));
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
    JobStatus status;
    connection_->insist([&] {
      grpc::ClientContext context;
      Stub tuner = stub();
      const auto stream = tuner.WatchJob(&context, request);
      for (v1::Job message; stream->Read(&message);) {
        connection_->note_answer();
        status = rpc::read(message);
        if (status.record.state == JobState::running && !update(status)) return context.TryCancel();
      }
      const grpc::Status end = stream->Finish();
      if (status.record.state == JobState::running) check(end);
    });
    return status;
  }

 private:
  using Stub = v1::Tuner::Stub;
  template <class Request, class Response>
  using Method = grpc::Status (Stub::*)(grpc::ClientContext*, const Request&, Response*);
  template <class Response, class Row>
  using Rows = const google::protobuf::RepeatedPtrField<Row>& (Response::*)() const;

  template <class Request>
  using Download = std::unique_ptr<grpc::ClientReader<v1::FilePiece>> (Stub::*)(
      grpc::ClientContext*, const Request&);

  Stub stub() const { return Stub(connection_->channel()); }
  void check(const grpc::Status& status) const { rpc::check(status, connection_->address()); }

  template <class Request, class Response>
  Response call(Method<Request, Response> method, const Request& request) {
    Response response;
    connection_->insist([&] {
      const auto context = rpc::context_with_deadline(kCallSeconds);
      check((stub().*method)(context.get(), request, &response));
    });
    return response;
  }

  // A T1 file that has been edited is unknown to the server, which may still know the kernel's
  // name.
  Answer best(const Workload& workload, v1::GetBestRequest request) {
    const Custom* kernel = workload.custom();
    try {
      *request.mutable_workload() = rpc::to_message(workload);
      return rpc::read(call(&Stub::GetBest, request));
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::not_found || kernel == nullptr || !kernel->definition) throw;
    }
    *request.mutable_workload() =
        rpc::to_message(Workload{NamedKernel{kernel->name, kernel->backend, kernel->size}});
    request.set_with_program(false);
    return borrowed_after_edit(workload, rpc::read(call(&Stub::GetBest, request)));
  }

  template <class Request>
  std::string download(Download<Request> method, const Request& request) {
    std::string bytes;
    connection_->insist([&] {
      const auto context = rpc::context_with_deadline(kDownloadSeconds);
      Stub tuner = stub();
      const auto stream = (tuner.*method)(context.get(), request);
      bytes.clear();
      for (v1::FilePiece piece; stream->Read(&piece);) bytes += piece.data();
      check(stream->Finish());
    });
    return bytes;
  }

  template <class Request, class Response, class Row, class Visit>
  void for_each_row(Method<Request, Response> method, Request request, Rows<Response, Row> rows,
                    const Visit& visit) {
    do {
      const Response page = call(method, request);
      for (const Row& row : (page.*rows)()) visit(rpc::read(row));
      request.set_page_token(page.next_page_token());
    } while (!request.page_token().empty());
  }

  template <class Request, class Response, class Row>
  std::vector<decltype(rpc::read(Row()))> all_pages(Method<Request, Response> method,
                                                    const Request& request,
                                                    Rows<Response, Row> rows) {
    std::vector<decltype(rpc::read(Row()))> values;
    for_each_row(method, request, rows, [&](auto value) { values.push_back(std::move(value)); });
    return values;
  }

  std::unique_ptr<Connection> connection_;
};

}  // namespace

std::unique_ptr<Service> make_remote_service(std::unique_ptr<Connection> connection) {
  return std::make_unique<RemoteService>(std::move(connection));
}

}  // namespace hone
