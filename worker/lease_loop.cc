#include "worker/lease_loop.h"

#include "base/clock.h"
#include "base/log.h"

namespace hone {
namespace {

// Also how soon a recall is noticed. Much more often would disturb the timings.
constexpr double kHeartbeatSeconds = 0.3;
constexpr double kIdleSeconds = 30;

}  // namespace

LeaseLoop::LeaseLoop(WorkerInfo info, SyncCall sync, Evaluator& evaluator,
                     std::function<bool()> stopping)
    : request_{std::move(info)},
      sync_(std::move(sync)),
      evaluator_(evaluator),
      stopping_(std::move(stopping)) {}

void LeaseLoop::run() {
  double last_work = steady_seconds();
  while (!stopping_()) {
    const std::optional<SyncReply> reply = sync();
    if (reply && reply->lease) {
      carry_out(*reply->lease);
      last_work = steady_seconds();
    } else if (steady_seconds() > last_work + kIdleSeconds) {
      evaluator_.rest();
    }
  }
  request_.leaving = true;
  try_sync();
}

void LeaseLoop::carry_out(const Lease& lease) {
  request_.lease = lease.id;
  keep_lease_ = true;
  if (lease.build_only) {
    request_.binaries = evaluator_.build(lease, [&] { return heartbeat(); });
    if (!request_.binaries.empty()) sync();
    request_.lease = 0;
    return;
  }
  const auto report = [&](std::vector<Report> reports) {
    request_.reports = std::move(reports);
    const std::optional<SyncReply> reply = sync();
    keep_lease_ = reply && reply->keep_lease;
  };
  evaluator_.evaluate(lease, report, [&] { return heartbeat(); });
  // Reports that are still unsent go with the goodbye.
  if (request_.reports.empty()) request_.lease = 0;
}

bool LeaseLoop::heartbeat() {
  if (keep_lease_ && !stopping_() && steady_seconds() > last_sync_ + kHeartbeatSeconds) {
    if (const std::optional<SyncReply> reply = try_sync()) keep_lease_ = reply->keep_lease;
  }
  return keep_lease_ && !stopping_();
}

std::optional<SyncReply> LeaseLoop::try_sync() {
  std::optional<SyncReply> reply;
  try {
    reply = sync_(request_);
    request_.reports.clear();
    request_.binaries.clear();
    if (!reachable_) log_line("reached the server");
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::unavailable) throw;
    if (reachable_ && !request_.leaving) log_line("{}; trying again", error.what());
  }
  reachable_ = reply.has_value();
  last_sync_ = steady_seconds();
  return reply;
}

std::optional<SyncReply> LeaseLoop::sync() {
  while (true) {
    std::optional<SyncReply> reply = try_sync();
    if (reply || stopping_()) return reply;
    sleep_seconds(0.05);  // gRPC spaces out the real attempts to connect.
  }
}

}  // namespace hone
