// Closes a completion queue once nothing uses it any more.
#pragma once

#include <grpcpp/completion_queue.h>

#include <atomic>

namespace hone {

// The server is the first user, and leaves once it has shut down. Each call is another, from when
// it is awaited until it has ended or the shutdown has failed it. It is thread-safe.
class QueueUsers {
 public:
  explicit QueueUsers(grpc::ServerCompletionQueue& queue) : queue_(queue) {}

  void join() { ++count_; }
  void leave() {
    if (--count_ == 0) queue_.Shutdown();
  }

 private:
  grpc::ServerCompletionQueue& queue_;
  std::atomic<int> count_ = 1;
};

}  // namespace hone
