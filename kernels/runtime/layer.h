// An Executable that owns its packed weights and its workspaces, as libhone deploys it.
#pragma once

#include <map>
#include <mutex>
#include <thread>

#include "base/files.h"
#include "kernels/runtime/executable.h"

namespace hone {

// Several threads may run a layer at once.
class DeployedLayer {
 public:
  // Returns once the constants have been read. The caller has checked their sizes.
  DeployedLayer(const Program& program, const Path& binary, const Device& device,
                Addresses constants, void* stream);

  // On a GPU it returns once the work is in the stream.
  void run(Addresses tensors, void* stream) const;

 private:
  std::unique_ptr<Executable> executable_;
  bool is_on_host_;
  Memory packed_;
  int64_t workspace_bytes_;
  // Runs in one stream follow each other, and so can share a workspace. The mutex keeps each one's
  // launches together.
  mutable std::mutex mutex_;
  mutable std::map<std::pair<void*, std::thread::id>, Memory> workspaces_;
};

}  // namespace hone
