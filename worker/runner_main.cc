#include "worker/runner_main.h"

#include <sys/resource.h>

#include <csignal>
#include <map>
#include <optional>

#include "base/clock.h"
#include "base/process.h"
#include "kernels/cpu/verifier.h"
#include "schema/workload_text.h"
#include "worker/runner_protocol.h"

namespace hone {
namespace {

// Shorter runs are timed in batches, beside which reading the clock costs nothing.
constexpr double kShortestSample = 100e-6;

// Another kernel ran just before. Weights that fill much of L3 take a few runs to settle there, and
// a run longer than this is too long to notice.
constexpr int kWarmingRuns = 3;
constexpr double kLongRun = 0.02;

double seconds_per_run(const cpu::Kernel& kernel, int runs) {
  const double start = steady_seconds();
  for (int i = 0; i < runs; ++i) kernel.run();
  return (steady_seconds() - start) / runs;
}

std::vector<double> take_samples(const cpu::Kernel& kernel, double seconds, Cache cache) {
  double one_run = seconds_per_run(kernel, 1);
  if (cache == Cache::warm && one_run > kLongRun) return {one_run * 1e6};
  for (int i = 1; i < kWarmingRuns && cache == Cache::warm; ++i)
    one_run = seconds_per_run(kernel, 1);
  const int batch =
      cache == Cache::warm ? 1 + static_cast<int>(kShortestSample / std::max(one_run, 1e-8)) : 1;
  std::vector<double> samples;
  for (const double end = steady_seconds() + seconds; samples.empty() || steady_seconds() < end;) {
    if (cache == Cache::cold) kernel.evict_weights();
    samples.push_back(std::max(seconds_per_run(kernel, batch) * 1e6, 1e-4));
  }
  return samples;
}

class Bench {
 public:
  RunnerReply serve(const RunnerRequest& request) {
    using Step = RunnerRequest::Step;
    switch (request.step) {
      case Step::prepare: prepare(request.text); break;
      case Step::load: return {load(request)};
      case Step::time:
        return {{}, take_samples(kernels_.at(request.slot), request.seconds, request.cache)};
      case Step::inspect: return {verifier_->inspect(kernels_.at(request.slot), request.max_error)};
      case Step::drop: kernels_.erase(request.slot); break;
    }
    return {};
  }

 private:
  void prepare(const std::string& workload) {
    kernels_.clear();
    if (verifier_ && workload == workload_) return;
    verifier_.reset();
    verifier_.emplace(parse_workload(workload));
    workload_ = workload;
  }

  Outcome load(const RunnerRequest& request) {
    const Program program = parse_program(request.text);
    cpu::require_memory(program.bytes(Role::packed) + program.bytes(Role::workspace),
                        "this config");
    kernels_.erase(request.slot);
    cpu::Kernel& kernel =
        kernels_.try_emplace(request.slot, program, request.library, verifier_->tensors())
            .first->second;
    return verifier_->verify(kernel, request.max_error);
  }

  std::string workload_;
  std::optional<cpu::Verifier> verifier_;
  std::map<size_t, cpu::Kernel> kernels_;
};

}  // namespace

int run_runner() {
  end_with_parent(SIGKILL);
  // Crashes are routine here, and what a candidate prints is collected in memory.
  const rlimit no_core = {0, 0};
  const rlimit small_output = {1 << 24, 1 << 24};
  setrlimit(RLIMIT_CORE, &no_core);
  setrlimit(RLIMIT_FSIZE, &small_output);

  LineSocket socket(kRunnerSocket);
  Bench bench;
  std::string line;
  for (LineSocket::Read got; (got = socket.read(line, -1)) != LineSocket::Read::closed;) {
    if (got != LineSocket::Read::line) continue;
    RunnerReply reply;
    try {
      reply = bench.serve(decode_request(line));
    } catch (const std::bad_alloc&) {
      reply.outcome = failure(Status::infeasible, "the worker ran out of memory");
    } catch (const std::exception& error) {
      reply.outcome = failure(Status::infeasible, error.what());
    }
    socket.write(encode(reply));
  }
  return 0;
}

}  // namespace hone
