// A real hone-server in a scratch folder, with TLS and tokens, on loopback.
#pragma once

#include <optional>

#include "base/process.h"
#include "hone/v1/tuner.grpc.pb.h"
#include "schema/access.h"
#include "schema/address.h"
#include "schema/job.h"

namespace hone::bench {

class Site {
 public:
  Path database() const { return folder_.path() / "site.db"; }
  Path path(const std::string& name) const { return folder_.path() / name; }

  // Kills the one that runs, if any. A later one has the first one's port.
  void start(const std::vector<std::string>& options = {});
  void kill() { server_.reset(); }
  // By SIGTERM. Throws unless it ends well.
  void stop();

  int port() const { return port_; }
  // It is in the form that --server takes.
  std::string join_file(TokenRole role) const;
  Endpoint endpoint(TokenRole role) const;
  int64_t peak_memory() const;
  double cpu_seconds() const;

  // These call until the server answers.
  int64_t submit(const JobRequest& request) const;
  std::vector<JobStatus> running_jobs() const;

 private:
  void insist(
      const std::function<grpc::Status(v1::Tuner::Stub&, grpc::ClientContext*)>& call) const;

  ScratchFolder folder_;
  Descriptor log_;
  std::optional<Process> server_;
  int port_ = 0;
};

// Convolutions of which no two are alike, from the `first` on.
std::vector<CountedWorkload> distinct_workloads(int first, int count);

}  // namespace hone::bench
