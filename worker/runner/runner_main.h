// The runner: the only process in which candidates execute. It holds no gRPC state, and keeps a
// workload's inputs and reference result from one candidate to the next.
#pragma once

namespace hone {

// The argument that makes hone-worker a runner.
constexpr const char* kRunnerFlag = "--runner";

// Serves the worker's requests until it hangs up. Returns the exit status.
int run_runner();

}  // namespace hone
