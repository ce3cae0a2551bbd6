// What a worker and its runner say to each other: one line of JSON each way, over a socket. Both
// are the same executable, so the format needs no version.
#pragma once

#include <string>
#include <vector>

#include "kernels/runtime/tensors.h"

namespace hone {

constexpr int kRunnerSocket = 3;
// The worker's file for the Expected result of the workload in hand. It outlasts a runner.
constexpr int kReferenceFile = 4;

struct RunnerRequest {
  enum class Step {
    prepare,  // Drops all kernels, and computes the reference for the workload in `text` if it is
              // new. `library` is empty, or its referee's.
    trust,    // Takes the results of the Program in `text`, from `library`, for the reference.
    load,     // Loads the Program in `text` from `library` into `slot`, and verifies it.
    time,     // Warms the kernel in `slot` and times it for about `seconds`.
    inspect,  // Judges the output that the last timed run of `slot` left.
    drop,
    admit,      // Takes the Program in `text`, from `library`, as the next kernel of a PlanRun.
    run_plans,  // Carries out the PlanRun in `text`. The reference file has `slot` bytes of data,
                // and room for the result. An index that is out of range is a wrong result.
  };
  Step step = Step::prepare;
  size_t slot = 0;
  std::string text;
  std::string library;
  double max_error = kDefaultMaxError;
  double seconds = 0;
  Cache cache = Cache::warm;
  Device device;
  bool quick = false;      // A load checks one run only.
  std::string definition;  // This defines the custom kernel to prepare for.
};

struct RunnerReply {
  Outcome outcome;
  Samples samples;
};

std::string encode(const RunnerRequest& request);
std::string encode(const RunnerReply& reply);
RunnerRequest decode_request(const std::string& line);
RunnerReply decode_reply(const std::string& line);

// Whole lines over a socket that the caller owns.
class LineSocket {
 public:
  explicit LineSocket(int socket) : socket_(socket) {}

  // Does nothing if the other side has gone; the next read will tell.
  void write(const std::string& line) const;

  enum class Read { line, nothing_yet, closed };
  // Waits up to `seconds`, or for ever if that is negative.
  Read read(std::string& line, double seconds);

 private:
  int socket_;
  std::string pending_;
};

}  // namespace hone
