#include "kernels/cpu/max_pool/family.h"

#include <algorithm>

#include "kernels/cpu/tiling.h"
#include "kernels/space/max_pool_family.h"

namespace hone::cpu {
namespace {

constexpr int64_t kUsualScratchBytes = 16 << 10;
constexpr int64_t kBytesWorthAThread = 128 << 10;
constexpr int64_t kLargestPixelBlock = 4096;

class CpuMaxPool final : public MaxPoolFamily {
 public:
  bool runs_on(BackendId backend) const override { return backend == BackendId::cpu; }

  Space space(const Workload& workload, const Target& target) const override {
    const auto& pool = workload.get<MaxPool>();
    const int64_t width = pool.axes.back().windows();
    std::vector<int64_t> vectors;
    for (int64_t bytes = 16; bytes <= widest_bytes(target); bytes *= 2) vectors.push_back(bytes);
    return {{number_knob("vector_bytes", vectors),
             number_knob("pixel_block", ladder(1, std::min(width, kLargestPixelBlock))),
             number_knob("row_threads", ladder(1, std::min<int64_t>(target.threads, lines(pool)))),
             number_knob("column_threads", ladder(1, std::min<int64_t>(target.threads, width)))},
            {{{"row_threads", "column_threads"},
              "the split must be within the target's threads",
              [threads = target.threads](auto values) { return values[0] * values[1] <= threads; }},
             {{"pixel_block", "column_threads"},
              "there must be a block for every thread",
              [width](auto values) { return values[1] <= ceil_div(width, values[0]); }}}};
  }

  std::vector<Guess> guesses(const Workload& workload, const Target& target) const override {
    const auto& pool = workload.get<MaxPool>();
    const Axis& width = pool.axes.back();
    const int64_t threads =
        std::clamp<int64_t>(tensor_bytes(workload) / kBytesWorthAThread, 1, target.threads);
    const int64_t row_threads = std::min(threads, lines(pool));
    const int64_t block_bytes = width.stride * pixel_elements(pool) * element_bytes(workload.out);
    return {{{{"vector_bytes", widest_bytes(target)},
              {"pixel_block", std::max<int64_t>(kUsualScratchBytes / block_bytes, 1)},
              {"row_threads", row_threads},
              {"column_threads", threads / row_threads}},
             static_cast<double>(tensor_bytes(workload))}};
  }

  Program generate(const Workload& workload, const Target& target,
                   const Config& config) const override {
    const auto& pool = workload.get<MaxPool>();
    const Axis& width = pool.axes.back();
    const int64_t block = even_block(width.windows(), number(config, "pixel_block"));
    const TaskGrid tasks({1, lines(pool)}, {1, width.windows(), block},
                         number(config, "row_threads"), number(config, "column_threads"));
    // With a stride of 2, a vector reads one key past the last window.
    const int64_t keys =
        round_up(((block - 1) * width.stride + width.reach()) * pixel_elements(pool) + 1,
                 Regions::kLineBytes);

    Constants constants = constants_for(workload, config);
    constants["PIXEL_BLOCK"] = block;
    constants["SCRATCH_KEYS"] = keys;
    tasks.add_to(constants);
    Program program{.code = code_of("kernels/cpu/max_pool/device.cc", std::move(constants),
                                    isa_named(target.isa).features),
                    .run = {tasks.launch("hone_run", {"input", "output", "workspace"})},
                    .workload = workload};
    add_buffers(program, Regions().bytes(), keys * element_bytes(workload.out) * tasks.threads());
    return program;
  }

 private:
  static int64_t widest_bytes(const Target& target) {
    return isa_named(target.isa).lanes * kWordBytes;
  }
  static int64_t lines(const MaxPool& pool) {
    return planes(pool) * pool.windows().out_pixels() / pool.axes.back().windows();
  }
};

}  // namespace

const Family& max_pool_family() {
  static const CpuMaxPool family;
  return family;
}

}  // namespace hone::cpu
