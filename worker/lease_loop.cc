#include "worker/lease_loop.h"

#include <algorithm>

#include "base/clock.h"
#include "base/log.h"

namespace hone {
namespace {

// A recall is noticed this soon too. Much more often would disturb the timings.
constexpr double kHeartbeatSeconds = 0.3;
constexpr double kIdleSeconds = 30;

// Between calls that fail. gRPC spaces out its attempts to connect, up to five seconds and at
// random.
constexpr double kLeastPauseSeconds = 0.05;
constexpr double kMostPauseSeconds = 0.5;

}  // namespace

LeaseLoop::LeaseLoop(WorkerInfo info, SyncCall sync, Evaluator& evaluator, LoopControl control)
    : request_{std::move(info)},
      sync_(std::move(sync)),
      evaluator_(evaluator),
      control_(std::move(control)) {}

bool LeaseLoop::run() {
  evaluator_.observe_waits([this](const std::string& what, double seconds) {
    request_.waiting_for = what;
    request_.waited_seconds += seconds;
  });
  double last_work = steady_seconds();
  while (!control_.stopping()) {
    const std::optional<SyncReply> reply = sync();
    if (reply && reply->lease && !control_.stopping()) {
      carry_out(*reply->lease);
      last_work = steady_seconds();
    } else if (steady_seconds() > last_work + kIdleSeconds) {
      evaluator_.rest();
    }
  }
  evaluator_.observe_waits({});
  const bool was_answered = was_answered_;
  request_.leaving = true;
  try_sync();
  log_event("stopped", "{worker} stopped; the server stored {trials} of its trials",
            {{"worker", request_.worker.name}, {"trials", acknowledged_}});
  return was_answered;
}

void LeaseLoop::carry_out(const Lease& lease) {
  for (const Program* program : lease.programs()) {
    if (!request_.worker.allows(program->workload))
      fail("the server sent a custom kernel, but this worker has no --allow-custom");
  }
  request_.lease = lease.id;
  keep_lease_ = true;
  control_.note_work();
  if (lease.build_only) {
    request_.binaries = evaluator_.build(lease, [&] { return heartbeat(); });
    if (!request_.binaries.empty()) sync();
    request_.lease = 0;
    return;
  }
  const auto report = [&](std::vector<Report> reports) {
    request_.reports = std::move(reports);
    const std::optional<SyncReply> reply = sync();
    keep_lease_ = reply && reply->keep_lease && !control_.stopping();
  };
  if (lease.plan_run.empty()) {
    evaluator_.evaluate(lease, report, [&] { return heartbeat(); });
  } else {
    evaluator_.run_plans(
        lease,
        {[&](int64_t at) { return exchange_piece(at, ""); },
         [&](int64_t at, std::string piece) { exchange_piece(at, std::move(piece)); }},
        report, [&] { return heartbeat(); });
  }
  // Reports that are still unsent go with the goodbye.
  if (request_.reports.empty()) request_.lease = 0;
}

std::string LeaseLoop::exchange_piece(int64_t at, std::string result) {
  request_.piece_at = at;
  request_.result_piece = std::move(result);
  std::optional<SyncReply> reply = sync();
  request_.piece_at.reset();
  request_.result_piece.clear();
  control_.note_work();
  if (!reply || !reply->keep_lease || has_to_stop()) throw Recalled();
  return std::move(reply->data_piece);
}

bool LeaseLoop::has_to_stop() {
  if (!control_.stopping()) return false;
  if (!drain_end_) drain_end_ = steady_seconds() + control_.drain_seconds;
  return request_.lease == 0 || steady_seconds() >= *drain_end_;
}

bool LeaseLoop::heartbeat() {
  if (keep_lease_) control_.note_work();
  if (keep_lease_ && !has_to_stop() && steady_seconds() > next_sync_) {
    if (const std::optional<SyncReply> reply = try_sync()) keep_lease_ = reply->keep_lease;
  }
  return keep_lease_ && !has_to_stop();
}

std::optional<SyncReply> LeaseLoop::try_sync() {
  std::optional<SyncReply> reply;
  try {
    reply = sync_(request_);
    request_.reports.clear();
    request_.binaries.clear();
    request_.waiting_for.clear();
    request_.waited_seconds = 0;
    acknowledged_ += std::ssize(reply->stored);
    was_answered_ = true;
    if (pause_ > 0) log_event("server_reached", "reached the server");
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::unavailable && error.kind() != ErrorKind::exhausted) throw;
    if (pause_ == 0 && !request_.leaving)
      log_event("server_away", "{reason}; trying again", {{"reason", error.what()}});
  }
  pause_ = reply ? 0 : std::clamp(2 * pause_, kLeastPauseSeconds, kMostPauseSeconds);
  next_sync_ = steady_seconds() + kHeartbeatSeconds;
  return reply;
}

std::optional<SyncReply> LeaseLoop::sync() {
  while (true) {
    std::optional<SyncReply> reply = try_sync();
    if (reply || has_to_stop()) return reply;
    sleep_seconds(pause_);
  }
}

}  // namespace hone
