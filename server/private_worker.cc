#include "server/private_worker.h"

#include <csignal>

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"

namespace hone {
namespace {

constexpr double kEarlySeconds = 60;
// A kernel that takes workers down is given up after three, and that must come first.
constexpr int kMostEarlyDeaths = 8;

}  // namespace

PrivateWorker::PrivateWorker(std::string server_address)
    : server_address_(std::move(server_address)) {
  start();
}

PrivateWorker::~PrivateWorker() {
  if (!process_) return;
  process_->send(SIGTERM);
  process_->wait(5);
}

void PrivateWorker::start() {
  output_ = memory_file();
  started_ = steady_seconds();
  process_.emplace(Command{.arguments = {own_program("hone-worker"), "--server", server_address_,
                                         "--private", "--allow-custom"},
                           .descriptors = {{2, output_.get()}}});
}

std::optional<PrivateWorker::Death> PrivateWorker::revive() {
  const std::optional<Exit> exit = process_->wait(0);
  if (!exit || steady_seconds() < started_ + 1) return std::nullopt;
  const std::string said = split(trim(contents(output_, 1 << 20)), '\n').back();
  early_deaths_ = steady_seconds() < started_ + kEarlySeconds ? early_deaths_ + 1 : 0;
  start();
  const std::string reason = "the worker " + exit->describe();
  if (exit->status != 0) return Death{reason + ": " + said, true};
  if (early_deaths_ < kMostEarlyDeaths) return Death{reason, false};
  early_deaths_ = 0;
  return Death{fmt::format("{}, and has now died {} times in a row", reason, kMostEarlyDeaths),
               true};
}

}  // namespace hone
