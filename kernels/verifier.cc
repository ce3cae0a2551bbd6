#include "kernels/verifier.h"

#include "kernels/cpu/host.h"

namespace hone {
namespace {

bool needs_shifted_zeros(const Workload& workload) {
  return workload.has_zero_points() && weight_element(workload.dtype) == Element::s8;
}

const Workload& checked_for_memory(const Workload& workload) {
  cpu::require_memory(Verifier::memory_needed(workload), "verifying this workload");
  return workload;
}

}  // namespace

int64_t Verifier::memory_needed(const Workload& workload) {
  int64_t bytes = 0;
  // Each tensor is kept plain and guarded. The reference holds it in float64, and holds a second
  // form of the output, of the weights and of an integer input.
  for (const Tensor& tensor : tensors_of(workload)) {
    const bool once = tensor.role == Role::input && is_float(tensor.element);
    bytes += 2 * tensor.bytes() + tensor.elements() * (once ? 8 : 16);
  }
  return bytes;
}

Verifier::Verifier(const Workload& workload, const Device& device)
    : test_(checked_for_memory(workload)), tensors_(make_tensors(workload, device)) {
  if (needs_shifted_zeros(workload)) shifted_.emplace(workload, WeightZeros::shifted);
}

Outcome Verifier::verify(Kernel& kernel, double max_error) {
  Outcome outcome;
  if (shifted_) {
    run(kernel, *shifted_, Placement::at_the_end);
    outcome = judge(kernel, *shifted_, max_error);
  }
  TensorBytes first;
  for (const Placement placement :
       {Placement::misaligned, Placement::at_the_end, Placement::aligned}) {
    if (!outcome.ok()) break;
    run(kernel, test_, placement);
    if (first.empty()) {
      outcome = inspect(kernel, max_error);
      first = tensors_->results();
    } else if (const std::string fault = damage(kernel, test_); !fault.empty()) {
      outcome = failure(Status::wrong_result, fault);
    } else if (tensors_->results() != first) {
      outcome =
          failure(Status::wrong_result, "a second run on the same inputs gave another output");
    }
  }
  if (!outcome.ok()) tensors_->fill(test_.inputs(), Placement::aligned);
  return outcome;
}

Outcome Verifier::verify_once(Kernel& kernel, double max_error) {
  run(kernel, test_, Placement::aligned);
  return inspect(kernel, max_error);
}

Outcome Verifier::inspect(const Kernel& kernel, double max_error) const {
  return judge(kernel, test_, max_error);
}

void Verifier::run(Kernel& kernel, const TestCase& test, Placement placement) {
  tensors_->fill(test.inputs(), placement);
  kernel.prepare();
  kernel.run();
}

Outcome Verifier::judge(const Kernel& kernel, const TestCase& test, double max_error) const {
  const std::string fault = damage(kernel, test);
  return fault.empty() ? test.judge(tensors_->results(), max_error)
                       : failure(Status::wrong_result, fault);
}

std::string Verifier::damage(const Kernel& kernel, const TestCase& test) const {
  if (const std::string buffer = kernel.overrun_buffer(); !buffer.empty()) {
    return fmt::format("wrote out of bounds, beside its {} buffer", buffer);
  }
  for (const auto& [role, bytes] : test.inputs()) {
    if (tensors_->read(role) != bytes) {
      return fmt::format("changed its {} tensor", name(role));
    }
  }
  return "";
}

void require_right(const Program& program, const Path& binary, const Device& device,
                   double max_error) {
  Verifier verifier(program.workload, device);
  const Outcome outcome = verifier.verify(*verifier.load(program, binary), max_error);
  if (!outcome.ok()) fail("{}", outcome.reason);
}

}  // namespace hone
