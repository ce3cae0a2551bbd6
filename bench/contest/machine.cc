// The machine's limits as an entrant: its ways do nothing but multiply, or read so many bytes.
#include <omp.h>

#include <array>
#include <memory>

#include "base/command_line.h"
#include "base/numbers.h"
#include "bench/contest/serve.h"

namespace hone::bench {
namespace {

constexpr int64_t kSums = 12;  // Enough to hide the latency of each instruction.
constexpr int64_t kSteps = 20'000;
constexpr int64_t kLeastRead = 8 << 20;  // In a run, so that starting the threads does not count.

// Each is kSums instructions that do not wait for one another, kSteps times.
#define HONE_PEAK(instruction, r)                                                        \
  for (int64_t step = 0; step < kSteps; ++step) {                                        \
    __asm__ volatile(".irp i,0,1,2,3,4,5,6,7,8,9,10,11\n" instruction " %%" r "14, %%" r \
                     "15, %%" r "\\i\n.endr" ::                                          \
                         : "memory");                                                    \
  }

struct Peak {
  std::string name;
  int64_t macs;  // Of one instruction.
  void (*run)();
};

std::vector<Peak> peaks(bool wide) {
  if (!wide) {
    return {{"f32", 8, [] { HONE_PEAK("vfmadd231ps", "ymm") }},
            {"int8", 16, [] { HONE_PEAK("vpmaddwd", "ymm") }}};
  }
  return {{"f32", 16, [] { HONE_PEAK("vfmadd231ps", "zmm") }},
          __builtin_cpu_supports("avx512vnni")
              ? Peak{"int8", 64, [] { HONE_PEAK("vpdpbusd", "zmm") }}
              : Peak{"int8", 32, [] { HONE_PEAK("vpmaddwd", "zmm") }}};
}

struct alignas(64) Lines {
  std::array<char, 256> bytes;
};

void read(const std::vector<Lines>& buffer, bool wide) {
  for (const Lines& lines : buffer) {
    if (wide) {
      __asm__ volatile(".irp i,0,1,2,3\nvmovaps 64*\\i(%0), %%zmm\\i\n.endr" ::"r"(&lines)
                       : "xmm0", "xmm1", "xmm2", "xmm3");
    } else {
      __asm__ volatile(".irp i,0,1,2,3,4,5,6,7\nvmovaps 32*\\i(%0), %%ymm0\n.endr" ::"r"(&lines)
                       : "xmm0");
    }
  }
}

template <class Work>
std::function<void()> on_each_thread(const Work& work) {
  return [work] {
#pragma omp parallel
    {
      __asm__ volatile("vzeroall" ::
                           : "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8",
                             "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15");
      work(omp_get_thread_num());
      __asm__ volatile("vzeroupper");
    }
  };
}

// `sizes` are of all threads together. `amounts` tells the MACs or the bytes of one run of each
// way.
void enter(bool wide, const std::vector<std::string>& sizes) {
  const int64_t threads = omp_get_max_threads();
  std::vector<Contender> ways;
  nlohmann::json amounts;
  for (const Peak& peak : peaks(wide)) {
    ways.push_back({peak.name, on_each_thread([peak](int) { peak.run(); })});
    amounts.push_back(threads * kSteps * kSums * peak.macs);
  }
  for (const std::string& size : sizes) {
    constexpr int64_t kUnit = sizeof(Lines);
    const int64_t units = ceil_div(std::stoll(size), threads * kUnit);
    const int64_t passes = ceil_div(kLeastRead, units * kUnit);
    const auto buffers =
        std::make_shared<std::vector<std::vector<Lines>>>(threads, std::vector<Lines>(units));
    ways.push_back({size, on_each_thread([=](int thread) {
                      for (int64_t pass = 0; pass < passes; ++pass) read((*buffers)[thread], wide);
                    })});
    amounts.push_back(threads * passes * units * kUnit);
  }
  serve(ways, {}, {{"amounts", amounts}});
}

}  // namespace
}  // namespace hone::bench

int main(int argc, char** argv) try {
  if (argc < 2) hone::reject("give avx2 or widest, and sizes in bytes");
  hone::bench::enter(argv[1] != std::string("avx2") && __builtin_cpu_supports("avx512f"),
                     {argv + 2, argv + argc});
  return 0;
} catch (const std::exception& error) {
  return hone::report("hone-entrant-machine", error);
}
