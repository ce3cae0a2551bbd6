// The worker's handle on one runner process. A crash or a hang there comes back as an Outcome.
#pragma once

#include <optional>

#include "base/process.h"
#include "worker/runner/reference_file.h"
#include "worker/runner/runner_protocol.h"

namespace hone {

// Thrown to unwind a measurement that nobody wants any more.
class Recalled : public Error {
 public:
  Recalled() : Error(ErrorKind::failed, "the lease was recalled") {}
};

class Runner {
 public:
  // `program` is hone-worker.
  Runner(const Path& program, const ReferenceFile& reference_file);

  // The result is false once the process has died, hung, been interrupted or shown damaged memory
  // or a device fault. Its owner then replaces it.
  bool is_sound() const { return sound_; }

  // Throws Recalled if `keep_waiting` gives up.
  RunnerReply call(const RunnerRequest& request, double timeout_seconds,
                   const KeepWaiting& keep_waiting);

 private:
  Outcome death();

  // Its TMPDIR. In the usual one, hiding a join file can keep it from opening new files.
  ScratchFolder scratch_;
  Descriptor output_;
  Descriptor socket_;
  std::optional<LineSocket> lines_;
  std::optional<Process> process_;
  bool sound_ = true;
};

}  // namespace hone
