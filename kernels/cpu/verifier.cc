#include "kernels/cpu/verifier.h"

#include <cstring>

#include "kernels/cpu/host.h"

namespace hone::cpu {
namespace {

const Workload& checked_for_memory(const Workload& workload) {
  int64_t bytes = 0;
  // Each tensor is kept plain and guarded. The reference rearranges the weights, and holds the
  // output twice in float64.
  for (const Tensor& tensor : tensors_of(workload)) {
    bytes += tensor.bytes() * (tensor.role == Role::output ? 4 : 3);
  }
  require_memory(bytes, "verifying this workload");
  return workload;
}

}  // namespace

Verifier::Verifier(const Workload& workload)
    : test_(checked_for_memory(workload)), tensors_(workload) {}

Outcome Verifier::verify(Kernel& kernel, double max_error) {
  Outcome outcome;
  std::vector<float> first;
  for (const Placement placement :
       {Placement::misaligned, Placement::at_the_end, Placement::aligned}) {
    tensors_.fill(test_.inputs(), placement);
    kernel.prepare();
    kernel.run();
    const std::span<const float> output = tensors_.output();
    if (first.empty()) {
      outcome = inspect(kernel, max_error);
      first.assign(output.begin(), output.end());
    } else if (const std::string fault = damage(kernel); !fault.empty()) {
      outcome = failure(Status::wrong_result, fault);
    } else if (std::memcmp(first.data(), output.data(), output.size_bytes()) != 0) {
      outcome =
          failure(Status::wrong_result, "a second run on the same inputs gave another output");
    }
    if (!outcome.ok()) {
      tensors_.fill(test_.inputs(), Placement::aligned);
      break;
    }
  }
  return outcome;
}

Outcome Verifier::inspect(const Kernel& kernel, double max_error) const {
  const std::string fault = damage(kernel);
  return fault.empty() ? test_.judge(tensors_.output(), max_error)
                       : failure(Status::wrong_result, fault);
}

std::string Verifier::damage(const Kernel& kernel) const {
  if (const std::string buffer = kernel.overrun_buffer(); !buffer.empty()) {
    return fmt::format("wrote out of bounds, beside its {} buffer", buffer);
  }
  for (const auto& [role, values] : test_.inputs()) {
    const GuardedBuffer& buffer = tensors_.buffers().at(role);
    if (std::memcmp(buffer.data(), values.data(), buffer.size()) != 0) {
      return fmt::format("changed its {} tensor", name(role));
    }
  }
  return "";
}

void require_memory(int64_t bytes, const char* what) {
  const int64_t available = available_memory();
  if (bytes > available) {
    fail("{} takes {} MiB of memory, but this machine has {} MiB free", what, bytes >> 20,
         available >> 20);
  }
}

}  // namespace hone::cpu
