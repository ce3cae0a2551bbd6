#include <algorithm>

#include "kernels/cpu/direct/family.h"
#include "kernels/cpu/gemm/family.h"
#include "kernels/cpu/grouped/family.h"
#include "kernels/cpu/planar/family.h"
#include "kernels/cpu/strassen/family.h"
#include "kernels/cpu/winograd/family.h"
#include "kernels/cuda/tensor_core/family.h"
#include "kernels/cuda/winograd/family.h"
#include "kernels/custom/family.h"
#include "kernels/family.h"
#include "kernels/gpu/grouped/family.h"
#include "kernels/gpu/tiled/family.h"
#include "kernels/opencl/vector/family.h"
#include "kernels/opencl/winograd/family.h"

namespace hone {

const Families& all_families() {
  static const Families families = {
      &cpu::gemm_family(),         &cpu::direct_family(),    &cpu::grouped_family(),
      &cpu::planar_family(),       &cpu::winograd_family(),  &cpu::strassen_family(),
      &gpu::tiled_family(),        &gpu::grouped_family(),   &cuda::winograd_family(),
      &cuda::tensor_core_family(), &opencl::vector_family(), &opencl::winograd_family(),
      &custom::custom_family(),
  };
  return families;
}

std::vector<Guess> fastest(std::vector<Guess> guesses, size_t count) {
  std::stable_sort(guesses.begin(), guesses.end(),
                   [](const Guess& a, const Guess& b) { return a.cycles < b.cycles; });
  guesses.resize(std::min(count, guesses.size()));
  return guesses;
}

}  // namespace hone
