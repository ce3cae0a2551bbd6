#include "base/signals.h"

#include <atomic>
#include <csignal>
#include <cstdlib>

#include "base/clock.h"
#include "base/error.h"

namespace hone {
namespace {

// Tools such as `timeout` send one signal twice, to the process and to its group.
constexpr double kSameRequestSeconds = 0.5;

std::atomic<double> first_request{0};

void on_signal(int signal) {
  const double now = steady_seconds();
  double first = 0;
  if (first_request.compare_exchange_strong(first, now)) return;
  if (signal == SIGINT && now > first + kSameRequestSeconds) std::_Exit(1);
}

}  // namespace

void catch_stop_signals() {
  struct sigaction action = {};
  action.sa_handler = on_signal;
  action.sa_flags = SA_RESTART;
  sigaction(SIGINT, &action, nullptr);
  sigaction(SIGTERM, &action, nullptr);
  struct sigaction hangup = {};
  sigaction(SIGHUP, nullptr, &hangup);
  if (hangup.sa_handler != SIG_IGN) sigaction(SIGHUP, &action, nullptr);
}

bool stop_requested() { return first_request != 0; }

void throw_if_stopped() {
  if (stop_requested()) fail("interrupted");
}

}  // namespace hone
