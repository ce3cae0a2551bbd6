#include "bench/fleet/site.h"

#include <csignal>
#include <ctime>

#include "base/clock.h"
#include "schema/rpc/channel.h"
#include "schema/rpc/convert.h"
#include "schema/rpc/secrets.h"
#include "schema/workload_text.h"

namespace hone::bench {

void Site::start(const std::vector<std::string>& options) {
  kill();
  log_ = memory_file();
  Command command{.arguments = {own_program("hone-server"), "--db", database(), "--listen",
                                fmt::format("127.0.0.1:{}", port_)},
                  .environment = {{"TMPDIR", folder_.path()}},
                  .descriptors = {{2, log_.get()}}};
  command.arguments.insert(command.arguments.end(), options.begin(), options.end());
  server_.emplace(command);
  // Only the first is waited for, so that a later one can be killed as it starts.
  while (port_ == 0) {
    if (server_->wait(0.01)) fail("the server did not start: {}", contents(log_, 1 << 16));
    if (contents(log_, 1 << 16).find("listening on") == std::string::npos) continue;
    port_ = static_cast<int>(*parse_integer(split(endpoint(TokenRole::read).address, ':')[1]));
  }
}

void Site::stop() {
  server_->send(SIGTERM);
  const std::optional<Exit> exit = server_->wait(60);
  if (!exit || !exit->ok()) fail("the server did not stop well: {}", contents(log_, 1 << 20));
}

std::string Site::join_file(TokenRole role) const {
  return fmt::format("@{}.keys/{}.join", database().string(), name(role));
}

Endpoint Site::endpoint(TokenRole role) const { return parse_endpoint(join_file(role), false); }

int64_t Site::peak_memory() const {
  const std::string status = read_file(fmt::format("/proc/{}/status", server_->id()), 1 << 16);
  return 1024 * parse_integer(split_words(field_of(status, "VmHWM")).at(0)).value_or(0);
}

double Site::cpu_seconds() const {
  clockid_t clock = 0;
  timespec time{};
  if (clock_getcpuclockid(server_->id(), &clock) != 0 || clock_gettime(clock, &time) != 0)
    fail("the server has gone: {}", contents(log_, 1 << 20));
  return static_cast<double>(time.tv_sec) + 1e-9 * static_cast<double>(time.tv_nsec);
}

void Site::insist(
    const std::function<grpc::Status(v1::Tuner::Stub&, grpc::ClientContext*)>& call) const {
  const Endpoint server = endpoint(TokenRole::submit);
  for (const double deadline = steady_seconds() + 60;; sleep_seconds(0.05)) {
    v1::Tuner::Stub stub(rpc::open_channel(server));
    const grpc::Status status = call(stub, rpc::context_with_deadline(60).get());
    if (status.error_code() != grpc::StatusCode::UNAVAILABLE)
      return rpc::check(status, server.address);
    if (steady_seconds() > deadline) fail("the server is away: {}", contents(log_, 1 << 20));
  }
}

int64_t Site::submit(const JobRequest& request) const {
  v1::SubmitJobRequest message = rpc::to_message(request);
  message.set_request_id(rpc::random_secret());
  v1::Job job;
  insist([&](v1::Tuner::Stub& stub, grpc::ClientContext* context) {
    return stub.SubmitJob(context, message, &job);
  });
  return job.id();
}

std::vector<JobStatus> Site::running_jobs() const {
  v1::ListJobsResponse page;
  insist([&](v1::Tuner::Stub& stub, grpc::ClientContext* context) {
    return stub.ListJobs(context, {}, &page);
  });
  std::vector<JobStatus> jobs = rpc::read_all(page.jobs());
  std::erase_if(jobs, [](const JobStatus& job) { return job.record.state != JobState::running; });
  return jobs;
}

std::vector<CountedWorkload> distinct_workloads(int first, int count) {
  std::vector<CountedWorkload> workloads;
  for (int i = first; i < first + count; ++i) {
    workloads.push_back(
        {parse_workload(fmt::format("conv c={0} k={1} in={2}x{2} filter=3 pad=1", 16 + 8 * (i % 16),
                                    16 + 8 * (i / 16 % 16), 8 + i / 256))});
  }
  return workloads;
}

}  // namespace hone::bench
