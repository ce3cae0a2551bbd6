// Replies to GetBest by the bytes of their requests. Reading a workload and writing a reply cost as
// much as all that gRPC does for a call.
#pragma once

#include <mutex>
#include <unordered_map>

#include "hone/v1/tuner.pb.h"
#include "server/services/server_state.h"

namespace hone {

// It is thread-safe.
class RememberedReplies {
 public:
  explicit RememberedReplies(ServerState& server) : server_(server) {}

  // Gives null unless the server remembers the answer, and then sets `unknown` to what is asked.
  std::shared_ptr<const v1::Best> reply_to(const v1::GetBestRequest& request,
                                           std::optional<Query>& unknown);

 private:
  using Targets = std::shared_ptr<const std::vector<Target>>;

  // A reply stands while the request would find the same target, and that the same answer.
  struct Entry {
    Targets offered;
    Targets stored;
    Readers::Key key;
    std::shared_ptr<const Answer> answer;
    v1::Best reply;
  };

  ServerState& server_;
  std::mutex mutex_;
  std::unordered_map<std::string, std::shared_ptr<const Entry>> entries_;
};

}  // namespace hone
