// The texts that a worker has had with its leases. They are most of a lease's bytes, and nearly the
// same each time, so the server sends each only once.
#pragma once

#include <map>
#include <string>

#include "hone/v1/worker.pb.h"

namespace hone::rpc {

constexpr int kMostHeldSources = 1000;

class HeldSources {
 public:
  // Names them in a request for work. If they have grown too many, they are all dropped instead.
  void name_in(v1::SyncRequest& request);
  // Takes the texts that came with the answer to that request.
  void keep(const v1::Lease& lease);
  // Rejects a key that it lacks.
  const std::string& text_of(const std::string& key) const;

 private:
  std::map<std::string, std::string> texts_;
  size_t bytes_ = 0;
};

}  // namespace hone::rpc
