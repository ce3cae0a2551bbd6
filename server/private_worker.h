// The hone-worker that a private server keeps for itself.
#pragma once

#include <optional>
#include <string>

#include "base/process.h"

namespace hone {

class PrivateWorker {
 public:
  explicit PrivateWorker(std::string server_address);
  PrivateWorker(const PrivateWorker&) = delete;
  PrivateWorker& operator=(const PrivateWorker&) = delete;
  // Lets the worker end its own children first.
  ~PrivateWorker();

  // Starts the worker again if it has ended, and then returns how it ended and what it last said.
  std::optional<std::string> revive();

 private:
  void start();

  std::string server_address_;
  Descriptor output_;
  std::optional<Process> process_;
  double started_ = 0;
};

}  // namespace hone
