#include "bench/fleet/made_up_worker.h"

#include <algorithm>
#include <cmath>

#include "base/clock.h"
#include "hone/v1/worker.grpc.pb.h"
#include "schema/rpc/channel.h"
#include "schema/rpc/convert.h"

namespace hone::bench {
namespace {

constexpr double kCallSeconds = 5;
constexpr int kParallelBuilds = 4;

// No two of a process are alike.
std::atomic<int64_t> last_serial = 0;

double made_up_time(const std::string& program) {
  return 100 + static_cast<double>(std::hash<std::string>()(program) % 1000) / 10;
}

}  // namespace

Target made_up_target() { return {BackendId::cpu, "Made Up", "", "avx2", 4, false, 1 << 20}; }

MadeUpFleet::MadeUpFleet(const Endpoint& server, int workers, double trial_seconds)
    : trial_seconds_(trial_seconds) {
  for (int number = 0; number < workers; ++number)
    threads_.emplace_back(&MadeUpFleet::work, this, server);
}

void MadeUpFleet::stop() {
  stopping_ = true;
  for (std::thread& thread : threads_) thread.join();
  threads_.clear();
}

std::vector<int64_t> MadeUpFleet::acknowledged() const {
  const std::lock_guard lock(mutex_);
  return acknowledged_;
}

void MadeUpFleet::work(const Endpoint& server) {
  const std::shared_ptr<grpc::Channel> channel = rpc::open_channel(server);
  v1::Dispatcher::Stub stub(channel);
  const std::string name = fmt::format("made-up:{}", ++last_serial);
  v1::SyncRequest request;
  *request.mutable_worker() = rpc::to_message(
      WorkerInfo{name, name, {made_up_target()}, "none", {kProgramVersion}, kParallelBuilds});
  rpc::HeldSources sources;
  const auto sync = [&] {
    sources.name_in(request);
    v1::SyncResponse reply;
    while (!stub.Sync(rpc::context_with_deadline(kCallSeconds).get(), request, &reply).ok() &&
           !stopping_) {
      rpc::await_connection(*channel, 0.5);
      sleep_seconds(0.01);
    }
    sources.keep(reply.lease());
    const std::lock_guard lock(mutex_);
    for (const v1::SyncRequest::Report& report : request.reports()) {
      if (std::ranges::count(reply.stored(), report.entry()) > 0)
        acknowledged_.push_back(std::llround(report.outcome().conditions().frequency_mhz()));
    }
    request.clear_reports();
    return reply;
  };
  // A real fleet is not in step. A slow answer shortens the next trial, so that the rate holds.
  double due = steady_seconds() + trial_seconds_ * (made_up_time(name) / 100 - 1);
  while (!stopping_) {
    request.set_lease(0);
    const v1::Lease lease = std::move(*sync().mutable_lease());
    request.set_lease(lease.id());
    for (int entry = 0; entry < lease.entries_size() && !stopping_; ++entry) {
      sleep_seconds(due - steady_seconds());
      due = std::max(due + trial_seconds_, steady_seconds());
      v1::SyncRequest::Report& report = *request.add_reports();
      report.set_entry(entry);
      *report.mutable_outcome() =
          rpc::to_message(Outcome{.time_us = made_up_time(lease.entries(entry).program_json()),
                                  .error = 1e-6,
                                  .yardstick_us = made_up_time(lease.yardstick_json()),
                                  .conditions = {static_cast<double>(++last_serial)}});
      const bool is_due = lease.phase() != v1::PHASE_FINAL || entry + 1 == lease.entries_size();
      if (is_due && !sync().keep_lease()) break;
    }
  }
}

}  // namespace hone::bench
