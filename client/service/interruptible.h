// Lets Ctrl-C end a call that has no deadline.
#pragma once

#include <grpcpp/client_context.h>

#include <functional>
#include <future>

#include "base/signals.h"

namespace hone {

// `call` makes one call with `context`, on a thread of its own. What it throws is thrown here.
inline void call_until_stopped(grpc::ClientContext& context, const std::function<void()>& call) {
  std::future<void> running = std::async(std::launch::async, call);
  while (running.wait_for(std::chrono::milliseconds(100)) != std::future_status::ready) {
    if (stop_requested()) context.TryCancel();
  }
  throw_if_stopped();
  running.get();
}

}  // namespace hone
