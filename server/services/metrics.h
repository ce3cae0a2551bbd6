// What Prometheus reads. docs/dashboard.md lists the names.
#pragma once

#include <memory>
#include <string>

#include "server/coordinator/shared_coordinator.h"

namespace hone {

// It is thread-safe.
class Metrics {
 public:
  Metrics();
  ~Metrics();

  // `code` is gRPC's.
  void note_call(const char* method, int code, double seconds);
  std::string text(SharedCoordinator& shared) const;

 private:
  struct Calls;
  std::unique_ptr<Calls> calls_;
};

}  // namespace hone
