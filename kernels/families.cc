#include <algorithm>

#include "kernels/cpu/attention/family.h"
#include "kernels/cpu/direct/family.h"
#include "kernels/cpu/fast_dot/family.h"
#include "kernels/cpu/gather/family.h"
#include "kernels/cpu/gemm/family.h"
#include "kernels/cpu/grouped/family.h"
#include "kernels/cpu/low_bit/family.h"
#include "kernels/cpu/map/family.h"
#include "kernels/cpu/max_pool/family.h"
#include "kernels/cpu/planar/family.h"
#include "kernels/cpu/ranged/family.h"
#include "kernels/cpu/ranged_depthwise/family.h"
#include "kernels/cpu/repeated.h"
#include "kernels/cpu/sliding/family.h"
#include "kernels/cpu/strassen/family.h"
#include "kernels/cpu/swapped/family.h"
#include "kernels/cpu/winograd/family.h"
#include "kernels/cuda/hopper/family.h"
#include "kernels/cuda/tensor_core/family.h"
#include "kernels/cuda/winograd/family.h"
#include "kernels/custom/family.h"
#include "kernels/gpu/attention/family.h"
#include "kernels/gpu/gather/family.h"
#include "kernels/gpu/gemv/family.h"
#include "kernels/gpu/grouped/family.h"
#include "kernels/gpu/low_bit/family.h"
#include "kernels/gpu/map/family.h"
#include "kernels/gpu/max_pool/family.h"
#include "kernels/gpu/tiled/family.h"
#include "kernels/opencl/vector/family.h"
#include "kernels/opencl/winograd/family.h"
#include "kernels/space/family.h"
#include "schema/answer.h"
#include "schema/ops/product/operator.h"

namespace hone {

const Families& all_families() {
  using cpu::for_any_batch;
  static const Families families = {
      for_any_batch(cpu::gemm_family()),
      for_any_batch(cpu::direct_family()),
      for_any_batch(cpu::grouped_family()),
      for_any_batch(cpu::planar_family()),
      for_any_batch(cpu::winograd_family()),
      for_any_batch(cpu::strassen_family()),
      for_any_batch(cpu::swapped_family()),
      for_any_batch(cpu::sliding_family()),
      &cpu::fast_dot_family(),
      &cpu::ranged_family(),
      &cpu::ranged_depthwise_family(),
      &cpu::low_bit_family(),
      &cpu::attention_family(),
      &gpu::tiled_family(),
      &gpu::grouped_family(),
      &gpu::gemv_family(),
      &cuda::winograd_family(),
      &cuda::tensor_core_family(),
      &cuda::hopper_family(),
      &opencl::vector_family(),
      &opencl::winograd_family(),
      for_any_batch(cpu::max_pool_family()),
      &gpu::max_pool_family(),
      &cpu::map_family(),
      &cpu::gather_family(),
      &gpu::map_family(),
      &gpu::gather_family(),
      &gpu::attention_family(),
      &gpu::low_bit_family(),
      &custom::custom_family(),
  };
  return families;
}

std::optional<std::string> refusal_of(const Family& family, const Workload& workload,
                                      const Target& target) {
  if (!family.takes_ranges() && workload.has_ranges()) return "fixed sizes, without a range";
  if (!family.takes_strides() && has_strides(workload)) return "dense operands, without a pitch";
  if (workload.dtype.is_tf32 && target.backend != BackendId::cuda)
    return "--target cuda for dtype=tf32";
  const ProductOperator* product = workload.op().product();
  if (product != nullptr && product->scales_input(workload) && !family.scales_inputs())
    return "an input without a scale";
  return family.refusal(workload, target);
}

std::string with_plain_sums(const std::string& choice) {
  for (const Family* family : all_families()) {
    if (family->name() == choice && !family->has_plain_sums())
      reject("the family {} is a fast algorithm, which plain sums rule out", choice);
  }
  return choice.empty() ? kPlainSums : choice;
}

bool allows(const std::string& choice, const std::string& name, const Problem& problem,
            const Families& families) {
  if (!choice.empty() && choice != kPlainSums) return name == choice;
  for (const Family* family : families) {
    if (family->name() != name || !family->runs_on(problem.target.backend) ||
        !family->is_for(problem.workload.op()))
      continue;
    return choice.empty() ? !family->mixes_samples(problem.workload) : family->has_plain_sums();
  }
  // Nothing says how the family of a later release sums.
  return choice.empty();
}

std::vector<Guess> fastest(std::vector<Guess> guesses, size_t count) {
  std::stable_sort(guesses.begin(), guesses.end(),
                   [](const Guess& a, const Guess& b) { return a.cycles < b.cycles; });
  guesses.resize(std::min(count, guesses.size()));
  return guesses;
}

}  // namespace hone
