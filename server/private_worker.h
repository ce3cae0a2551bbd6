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

  struct Death {
    std::string reason;  // This is how it ended, and what it last said.
    // It gave up by itself or dies again and again, so the jobs should not wait for the next one.
    bool is_hopeless = false;
  };
  // Starts the worker again if it has ended.
  std::optional<Death> revive();

 private:
  void start();

  std::string server_address_;
  Descriptor output_;
  std::optional<Process> process_;
  double started_ = 0;
  int early_deaths_ = 0;  // In a row.
};

}  // namespace hone
