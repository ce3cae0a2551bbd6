#include "client/run/checked_kernel.h"

#include "base/signals.h"
#include "kernels/lookup/lookup.h"
#include "kernels/runtime/discovery.h"
#include "kernels/verify/check_once.h"
#include "kernels/verify/verifier.h"
#include "schema/workload_text.h"

namespace hone {
namespace {

Device require_device(const Answer& answer) {
  const std::optional<Device> device = device_for(answer.kernel.program, answer.problem.target);
  if (!device)
    fail(
        "this machine cannot run, and so cannot check, code for {}; `hone doctor` says what it "
        "has{}",
        answer.problem.target.name(),
        answer.is_vouched_for() ? ""
                                : ". A kernel that has been tuned there can be exported from here");
  return *device;
}

}  // namespace

CheckedKernel::CheckedKernel(const Answer& answer, double max_error, CompileCache& cache)
    : program_(answer.kernel.program),
      device_(require_device(answer)),
      library_(cache.build(program_, {}, device_.number).value()) {
  try {
    if (program_.workload.custom() == nullptr) {
      require_right(program_, library_.path, device_, max_error,
                    build_referee(program_, device_, cache).path);
      return;
    }
    // A config that was tuned for another size may well crash, so it is checked in another process.
    const Library trusted = program_.trusted.empty()
                                ? Library()
                                : cache.build(program_.trusted[0], {}, device_.number).value();
    check_once(program_, library_.path, trusted.path, device_, max_error, cache);
  } catch (const Error& error) {
    const Candidate& candidate = answer.kernel.candidate;
    fail("the {} kernel for '{}' failed its check: {} (config: {})", candidate.family,
         to_text(program_.workload), error.what(), to_text(candidate.config));
  }
}

CheckedKernel CheckedKernel::or_default(Answer& answer, const JobSettings& settings,
                                        CompileCache& cache) {
  // Only the Program's workload is sure to have a custom kernel's definition.
  const Problem problem{answer.kernel.program.workload, answer.problem.target,
                        answer.problem.cache};
  const double max_error = settings.max_error_for(problem.workload);
  try {
    return {answer, max_error, cache};
  } catch (const Error& error) {
    throw_if_stopped();
    const bool is_unproven = answer.stale || answer.kernel.doubt == Doubt::unraced;
    if (!answer.source && !(is_unproven && device_for(answer.kernel.program))) throw;
    answer = default_answer(
        {problem, max_error, settings.family},
        fmt::format("this is the default config, since the {} match did not pass: {}",
                    name(answer.match), error.what()));
  }
  return {answer, max_error, cache};
}

TensorBytes CheckedKernel::run(const TensorBytes& inputs, const Shape& sizes) const {
  const std::unique_ptr<Tensors> tensors =
      backend_of(device_.backend).make_tensors(at_sizes(program_.workload, sizes), device_);
  tensors->fill(inputs, Placement::aligned);
  const std::unique_ptr<Kernel> kernel = tensors->load_at(program_, library_.path, sizes);
  kernel->prepare();
  kernel->run();
  if (const std::string buffer = kernel->overrun_buffer(); !buffer.empty())
    fail("on these inputs the kernel wrote out of bounds, beside its {} buffer", buffer);
  return tensors->results();
}

}  // namespace hone
