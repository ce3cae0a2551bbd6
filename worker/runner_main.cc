#include "worker/runner_main.h"

#include <csignal>
#include <fstream>
#include <map>
#include <optional>

#include "base/process.h"
#include "kernels/cpu/host.h"
#include "kernels/cuda/queue.h"
#include "kernels/verifier.h"
#include "schema/workload_text.h"
#include "worker/runner_protocol.h"
#include "worker/sandbox.h"

namespace hone {
namespace {

class Bench {
 public:
  RunnerReply serve(const RunnerRequest& request) {
    using Step = RunnerRequest::Step;
    switch (request.step) {
      case Step::prepare: prepare(request); break;
      case Step::trust: verifier_->trust(parse_program(request.text), request.library); break;
      case Step::load: return {load(request)};
      case Step::time:
        return {{}, kernels_.at(request.slot)->take_samples(request.seconds, request.cache)};
      case Step::inspect:
        return {verifier_->inspect(*kernels_.at(request.slot), request.max_error)};
      case Step::drop: kernels_.erase(request.slot); break;
    }
    return {};
  }

 private:
  void prepare(const RunnerRequest& request) {
    const std::string& workload = request.text;
    const Device& device = request.device;
    kernels_.clear();
    if (verifier_ && workload == workload_) return;
    if (!confined_) {
      // Before OpenMP starts, which makes its places of these and narrows this thread to the first.
      if (!device.processors.empty()) cpu::pin_to(device.processors);
      confine(device.backend);
      confined_ = true;
    }
    // Opening a GPU is slow, so its context is kept from one workload to the next.
    if (device.backend == Backend::cuda && !gpu_) gpu_.emplace(device.number);
    verifier_.reset();
    verifier_.emplace(request.definition.empty() ? parse_workload(workload)
                                                 : custom::define_kernel(request.definition),
                      device);
    workload_ = workload;
  }

  Outcome load(const RunnerRequest& request) {
    const Program program = parse_program(request.text);
    kernels_.erase(request.slot);
    Kernel& kernel = *(kernels_[request.slot] = verifier_->load(program, request.library));
    return request.quick ? verifier_->verify_once(kernel, request.max_error)
                         : verifier_->verify(kernel, request.max_error);
  }

  std::optional<cuda::Queue> gpu_;
  bool confined_ = false;
  std::string workload_;
  std::optional<Verifier> verifier_;
  std::map<size_t, std::unique_ptr<Kernel>> kernels_;
};

}  // namespace

int run_runner() {
  end_with_parent(SIGKILL);
  // If memory runs out after all, this process should go, and not the worker or the board's sshd.
  std::ofstream("/proc/self/oom_score_adj") << 1000;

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
    } catch (const DeviceFault& fault) {
      reply.outcome = failure(Status::crash, fault.what());
    } catch (const std::exception& error) {
      reply.outcome = failure(Status::infeasible, error.what());
    }
    socket.write(encode(reply));
  }
  return 0;
}

}  // namespace hone
