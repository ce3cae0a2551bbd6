#include "worker/report/kernel_set.h"

#include <nlohmann/json.hpp>

#include "base/parallel.h"
#include "kernels/space/catalog.h"
#include "schema/workload_text.h"

namespace hone {
namespace {

// The most telling come first, since a slow board may not get to the end.
constexpr auto kReportedWorkloads =
    words("gemm m=196 n=384 k=256 epilogue=bias+relu6",
          "gemm m=196 n=384 k=256 dtype=u8s8 out=u8 quant=channel epilogue=bias",
          "conv c=144 k=144 in=56x56 filter=3 pad=1 groups=144 epilogue=bias+relu6",
          "conv c=144 k=144 in=56x56 filter=3 pad=1 groups=144 dtype=u8s8 out=u8 quant=channel",
          "conv c=64 k=64 in=28x28 filter=3 pad=1 epilogue=bias+relu",
          "conv c=64 k=64 in=28x28 filter=3 pad=1 dtype=u8s8 out=u8 quant=channel",
          "conv c=3 k=32 in=112x112 filter=3 stride=2 pad=1 epilogue=bias+relu6",
          "gemm m=196 n=384 k=256 dtype=f16", "gemm m=196 n=384 k=256 dtype=f16acc16",
          "gemm m=1 n=1024 k=1024", "gemm m=1 n=2048 k=2048 dtype=f32i4 block=32 quant=dynamic",
          "gemm m=256 n=256 k=2048 dtype=b1 bits=bipolar");

// The defaults are held against so many other guesses, with one thread and on a GPU.
constexpr size_t kReportedRivals = 2;
constexpr std::array kReportedThreads = {1, 2, 4, 6, 8};
constexpr const char* kIndexOfSet = "index.json";

Target typical_core(const std::string& isa, int threads) {
  return {.model = "arm", .isa = isa, .threads = threads, .l2_bytes = 256 << 10};
}

Heat heat_of(std::string_view text, const Target& target) {
  Heat heat{parse_workload(text), target};
  const Catalog catalog(heat.workload, target);
  heat.candidates = {catalog.default_candidate()};
  for (const Candidate& guess : catalog.starting_points(default_max_error(heat.workload.out))) {
    if (target.threads == 1 && heat.candidates.size() <= kReportedRivals &&
        guess != heat.candidates[0])
      heat.candidates.push_back(guess);
  }
  return heat;
}

}  // namespace

// The index has the candidates, since another architecture may round the estimates otherwise.
void write_kernel_set(const Path& folder, CompileCache& cache) {
  nlohmann::json index;
  std::map<std::string, Program> programs;
  for (const char* isa : {"neon", "dotprod", "i8mm"}) {
    for (size_t i = 0; i < kReportedWorkloads.size() * kReportedThreads.size(); ++i) {
      const int threads = kReportedThreads[i % kReportedThreads.size()];
      const Heat heat =
          heat_of(kReportedWorkloads[i / kReportedThreads.size()], typical_core(isa, threads));
      nlohmann::json entry = {{"workload", to_text(heat.workload)}, {"threads", threads}};
      const Catalog catalog(heat.workload, heat.target);
      for (const Candidate& candidate : heat.candidates) {
        const Program program = catalog.generate(candidate);
        const std::string file = program.id() + ".so";
        programs.emplace(file, program);
        entry["kernels"].push_back({candidate.family, to_text(candidate.config), file});
      }
      index[isa].push_back(entry);
    }
  }
  const std::vector all(programs.begin(), programs.end());
  parallel_for(std::ssize(all), INT64_MAX, [&](int64_t i) {
    write_file(folder / all[i].first, read_file(cache.build(all[i].second).value().path, SIZE_MAX));
  });
  write_file(folder / kIndexOfSet, index.dump());
}

std::vector<Heat> heats_for(const Target& target, const Path& folder) {
  std::vector<Heat> heats;
  if (!is_host(target.backend)) {
    for (const std::string_view text : kReportedWorkloads) heats.push_back(heat_of(text, target));
    return heats;
  }
  const int most = *std::prev(std::ranges::upper_bound(kReportedThreads, target.threads));
  const auto index = nlohmann::json::parse(read_file(folder / kIndexOfSet, SIZE_MAX));
  if (!index.contains(target.isa)) fail("the report has no kernels for {}", target.name());
  for (const nlohmann::json& entry : index.at(target.isa)) {
    const int threads = entry.at("threads");
    if (threads != 1 && threads != most) continue;
    Heat& heat = heats.emplace_back(parse_workload(entry.at("workload").get<std::string>()),
                                    typical_core(target.isa, threads));
    for (const nlohmann::json& kernel : entry.at("kernels")) {
      heat.candidates.push_back({kernel.at(0), parse_config(kernel.at(1).get<std::string>())});
      heat.binaries.push_back(folder / kernel.at(2).get<std::string>());
    }
  }
  return heats;
}

}  // namespace hone
