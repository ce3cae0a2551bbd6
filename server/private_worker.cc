#include "server/private_worker.h"

#include <csignal>

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"

namespace hone {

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

std::optional<std::string> PrivateWorker::revive() {
  const std::optional<Exit> exit = process_->wait(0);
  if (!exit || steady_seconds() < started_ + 1) return std::nullopt;
  const std::string said = split(trim(contents(output_, 1 << 20)), '\n').back();
  start();
  return fmt::format("the worker {}{}{}", exit->describe(), exit->signal == 0 ? ": " : "",
                     exit->signal == 0 ? said : "");
}

}  // namespace hone
