#include "worker/runner/runner.h"

#include <fcntl.h>
#include <sys/socket.h>

#include <array>
#include <csignal>

#include "base/clock.h"
#include "worker/runner/runner_main.h"
#include "worker/runner/sandbox.h"

namespace hone {

Runner::Runner(const Path& program, const ReferenceFile& reference_file) : output_(memory_file()) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    fail_errno("cannot make the runner's socket");
  }
  socket_ = Descriptor(ends[0]);
  const Descriptor theirs(ends[1]);
  lines_.emplace(socket_.get());
  // Its own number may be one that the child's other descriptors take first.
  const Descriptor reference(
      fcntl(reference_file.descriptor(), F_DUPFD_CLOEXEC, kReferenceFile + 1));
  Command command{.arguments = {program, kRunnerFlag},
                  .environment = runner_environment(),
                  .descriptors = {{1, output_.get()},
                                  {2, output_.get()},
                                  {kRunnerSocket, theirs.get()},
                                  {kReferenceFile, reference.get()}}};
  // Each thread of a custom kernel is pinned to a core of its own. The user's OpenMP settings are
  // not passed on.
  command.environment["OMP_PROC_BIND"] = "close";
  command.environment["OMP_PLACES"] = "cores";
  command.environment["TMPDIR"] = scratch_.path();
  process_.emplace(command);
}

RunnerReply Runner::call(const RunnerRequest& request, double timeout_seconds,
                         const KeepWaiting& keep_waiting) {
  sound_ = false;
  lines_->write(encode(request));
  const double deadline = steady_seconds() + timeout_seconds;
  std::string line;
  for (LineSocket::Read got; (got = lines_->read(line, 0.2)) != LineSocket::Read::line;) {
    if (got == LineSocket::Read::closed) return {death()};
    if (steady_seconds() > deadline) {
      process_.reset();  // Now, or it would spin beside whatever is timed next.
      return {failure(Status::timeout, fmt::format("did not finish in {:.3g} s", timeout_seconds))};
    }
    if (!keep_waiting()) throw Recalled();
  }
  try {
    RunnerReply reply = decode_reply(line);
    // A kernel that is wrong, and not just inexact, may have written anywhere.
    sound_ = reply.outcome.status != Status::crash &&
             (reply.outcome.status != Status::wrong_result || reply.outcome.error);
    return reply;
  } catch (const std::exception&) {
    return {failure(Status::crash, "the runner's reply was garbled")};
  }
}

Outcome Runner::death() {
  const std::optional<Exit> exit = process_->wait(5);
  // No kernel does this to itself.
  if (exit && (exit->signal == SIGKILL || exit->signal == SIGTERM)) {
    return failure(Status::infeasible,
                   "the runner " + exit->describe() + ", perhaps for lack of memory");
  }
  const std::string said(trim(contents(output_, 2000)));
  return failure(Status::crash,
                 fmt::format("the runner {}{}{}", exit ? exit->describe() : "hung up",
                             said.empty() ? "" : ": ", said));
}

}  // namespace hone
