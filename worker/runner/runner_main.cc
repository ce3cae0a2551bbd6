#include "worker/runner/runner_main.h"

#include <sys/mman.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <map>
#include <optional>

#include "base/parallel.h"
#include "base/process.h"
#include "base/resources.h"
#include "kernels/runtime/backend.h"
#include "kernels/verify/verifier.h"
#include "schema/workload_text.h"
#include "worker/runner/placed_plans.h"
#include "worker/runner/runner_protocol.h"
#include "worker/runner/sandbox.h"

namespace hone {
namespace {

// From this size of the tensors on, the kernels' own buffers together get no more than that. Those
// that do not fit pack their weights again for each round.
constexpr int64_t kLargeBytes = 32 << 20;

class RunnerSession {
 public:
  RunnerReply serve(const RunnerRequest& request) {
    using Step = RunnerRequest::Step;
    switch (request.step) {
      case Step::prepare: prepare(request); break;
      case Step::trust: verifier_->trust(parse_program(request.text), request.library); break;
      case Step::load: return {load(request)};
      case Step::time:
        return {{}, ready(request.slot).take_samples(request.seconds, request.cache)};
      case Step::inspect:
        return {verifier_->inspect(*kernels_.at(request.slot).kernel, request.max_error)};
      case Step::drop: kernels_.erase(request.slot); break;
      case Step::admit: admitted_.emplace_back(parse_program(request.text), request.library); break;
      case Step::run_plans: return run_plans(request);
    }
    return {};
  }

 private:
  struct Loaded {
    std::unique_ptr<Kernel> kernel;
    int64_t bytes = 0;  // This counts its own buffers.
    bool is_released = false;
  };

  void enter(const Device& device) {
    if (!confined_) {
      // Before OpenMP starts, which makes its places of these and narrows this thread to the first.
      if (!device.processors.empty()) pin_to(device.processors);
      reserve_parallel_processors();
      confine(device.backend);
      confined_ = true;
    }
    if (!device_) device_ = backend_of(device.backend).open_for_timing(device);
  }

  RunnerReply run_plans(const RunnerRequest& request) try {
    enter(request.device);
    const PlanRun run = parse_plan_run(request.text);
    const size_t bytes = lseek(kReferenceFile, 0, SEEK_END);
    auto* shared = static_cast<std::byte*>(
        mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, kReferenceFile, 0));
    if (shared == MAP_FAILED) throw std::bad_alloc();
    const PlacedPlans plans(run, admitted_, request.device, {shared, request.slot});
    if (run.purpose == PlanRun::Purpose::pack) {
      plans.copy_weights(shared + request.slot);
      return {};
    }
    plans.run_once(shared + request.slot);
    return {{}, {run.seconds > 0 ? plans.time() : std::vector<double>()}};
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::bad_input) throw;
    return {failure(Status::wrong_result, error.what())};
  }

  void prepare(const RunnerRequest& request) {
    const std::string& workload = request.text;
    const Device& device = request.device;
    kernels_.clear();
    if (verifier_ && workload == workload_) return;
    enter(device);
    verifier_.reset();
    const Workload defined = request.definition.empty() ? parse_workload(workload)
                                                        : custom::define_kernel(request.definition);
    verifier_.emplace(defined, device, kReferenceFile, request.library);
    const bool is_large = is_host(device.backend) && tensor_bytes(defined) >= kLargeBytes;
    room_ = is_large ? tensor_bytes(defined) : INT64_MAX;
    workload_ = workload;
  }

  Outcome load(const RunnerRequest& request) {
    const Program program = parse_program(request.text);
    kernels_.erase(request.slot);
    const int64_t bytes = program.bytes(Role::packed) + program.bytes(Role::workspace);
    make_room(bytes);
    Kernel& kernel =
        *(kernels_[request.slot] = {verifier_->load(program, request.library), bytes}).kernel;
    return request.quick ? verifier_->verify_once(kernel, request.max_error)
                         : verifier_->verify(kernel, request.max_error);
  }

  Kernel& ready(size_t slot) {
    Loaded& loaded = kernels_.at(slot);
    if (loaded.is_released) {
      make_room(loaded.bytes);
      loaded.kernel->prepare();
      loaded.is_released = false;
    }
    return *loaded.kernel;
  }

  // The kernels of the first slots keep their buffers, since each round starts with them.
  void make_room(int64_t bytes) {
    for (auto& [slot, loaded] : kernels_) {
      if (loaded.is_released) continue;
      loaded.is_released = loaded.bytes > room_ - bytes;
      if (loaded.is_released) {
        loaded.kernel->release();
      } else {
        bytes += loaded.bytes;
      }
    }
  }

  std::optional<std::shared_ptr<void>> device_;
  bool confined_ = false;
  std::string workload_;
  std::optional<Verifier> verifier_;
  std::map<size_t, Loaded> kernels_;
  std::vector<PlacedPlans::Built> admitted_;
  int64_t room_ = 0;  // The kernels' own buffers together get so much.
};

}  // namespace

int run_runner() {
  end_with_parent(SIGKILL);
  // If memory runs out after all, this process should go, and not the worker or the board's sshd.
  std::ofstream("/proc/self/oom_score_adj") << 1000;

  LineSocket socket(kRunnerSocket);
  RunnerSession session;
  std::string line;
  for (LineSocket::Read got; (got = socket.read(line, -1)) != LineSocket::Read::closed;) {
    if (got != LineSocket::Read::line) continue;
    RunnerReply reply;
    try {
      reply = session.serve(decode_request(line));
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
