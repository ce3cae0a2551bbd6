#include "kernels/gpu/max_pool/family.h"

#include <algorithm>

#include "kernels/gpu/launches.h"
#include "kernels/space/max_pool_family.h"

namespace hone::gpu {
namespace {

class GpuMaxPool final : public MaxPoolFamily {
 public:
  bool runs_on(BackendId backend) const override { return backend != BackendId::cpu; }

  Space space(const Workload& workload, const Target&) const override {
    const auto& pool = workload.get<MaxPool>();
    std::vector<int64_t> widths = {1, 2, 4, 8, 16};
    std::erase_if(widths, [&](int64_t width) { return pixel_elements(pool) % width != 0; });
    std::vector<int64_t> pixels = {1, 2, 4, 8};
    std::erase_if(pixels, [&](int64_t count) { return count > pool.axes.back().windows(); });
    return {{number_knob("vector_width", widths), number_knob("pixels_per_thread", pixels),
             number_knob("threads", {16, 32, 64, 128, 256})},
            {}};
  }

  std::vector<Guess> guesses(const Workload& workload, const Target& target) const override {
    const Traits traits = traits_of(target);
    return {{{{"vector_width", traits.vector_width * kWordBytes / element_bytes(workload.out)},
              {"pixels_per_thread", 2},
              {"threads", traits.group_threads}},
             static_cast<double>(tensor_bytes(workload))}};
  }

  Program generate(const Workload& workload, const Target& target,
                   const Config& config) const override {
    const int64_t width = workload.get<MaxPool>().axes.back().windows();
    const int64_t items = tensor_of(workload, Role::output).elements() / width /
                          number(config, "vector_width") *
                          ceil_div(width, number(config, "pixels_per_thread"));
    const int64_t threads = number(config, "threads");
    int64_t reach = 0;
    for (const Axis& axis : workload.get<MaxPool>().axes)
      reach = std::max(reach, axis.in + axis.pad_before + axis.pad_after + 8 * axis.stride);
    return single_launch(
        workload, target, "kernels/gpu/max_pool/device.cc", constants_for(workload, config),
        {"max_pool", {"input", "output"}, {ceil_div(items, threads)}, {threads}}, real(reach));
  }
};

}  // namespace

const Family& max_pool_family() {
  static const GpuMaxPool family;
  return family;
}

}  // namespace hone::gpu
