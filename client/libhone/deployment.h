// A snapshot as seen from this machine: which target a request means, and what is best there.
#pragma once

#include <map>
#include <mutex>

#include "client/libhone/misses.h"
#include "client/libhone/request.h"
#include "store/snapshot.h"

namespace hone {

// It is thread-safe.
class Deployment {
 public:
  Deployment() = default;
  explicit Deployment(const Path& path) : snapshot_(path) {}

  const Snapshot& snapshot() const { return snapshot_; }
  Misses& misses() const { return misses_; }

  Target target_for(const Request& request) const;
  // Parses a call's workload and options, and finds a custom kernel that is given by its name.
  std::pair<Workload, Request> read(std::string_view text, std::string_view options) const;
  Query query_for(const Workload& workload, const Request& request) const;

  // These record a miss, and then under require=exact throw `not_found`. The first may leave the
  // Program out, which makes an exact match far quicker.
  Answer describe(const Query& query, const Request& request) const;
  Answer answer(const Query& query, const Request& request) const;

 private:
  Snapshot snapshot_;
  mutable Misses misses_;
  mutable std::mutex mutex_;
  mutable std::map<std::tuple<std::string, std::string, int, int>, Target> targets_;
};

}  // namespace hone
