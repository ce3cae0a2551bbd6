#include "worker/introduction.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <random>
#include <set>

#include "base/log.h"
#include "base/resources.h"
#include "worker/self_test.h"

namespace hone {
namespace {

constexpr int64_t kBytesPerBuild = 400 << 20;

std::string name_of(const Offer& offer, const std::vector<Offer>& all) {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  const Device& device = offer.device;
  const auto clusters =
      std::ranges::count(all, kHostBackend, [](const Offer& each) { return each.device.backend; });
  std::string part = fmt::format(":{}{}", name(device.backend), device.number);
  if (is_host(device.backend)) part = clusters > 1 ? ":" + offer.targets[0].core : "";
  return printable(fmt::format("{}:{}{}", host.data(), getpid(), part));
}

// Every device compiles on all cores, but GPUs that are timed meanwhile share them.
int parallel_builds(const Offer& offer, const std::vector<Offer>& all) {
  int64_t cores = 0;
  std::set<int> seen;
  for (const FoundDevice& cluster : devices_if_any(kHostBackend)) {
    const std::vector<int>& own = cluster.device.processors;
    // A device that spans several kinds of core comes after them, and adds none.
    if (!seen.contains(own.at(0))) cores += cluster.targets[0].threads;
    seen.insert(own.begin(), own.end());
  }
  if (!offer.device.address.empty())
    cores /= std::ranges::count_if(all, [](auto& each) { return !each.device.address.empty(); });
  return static_cast<int>(
      std::max<int64_t>(1, std::min(cores, available_memory() / kBytesPerBuild)));
}

std::vector<Architecture> architectures_with_compilers(CompileCache& cache) {
  std::vector<Architecture> found = {kHostArchitecture};
  try {
    cache.compiler(Architecture::aarch64);
    if (found[0] != Architecture::aarch64) found.push_back(Architecture::aarch64);
  } catch (const Error&) {
    // Most machines have no cross compiler.
  }
  return found;
}

}  // namespace

WorkerInfo introduce(const Offer& offer, const std::vector<Offer>& all, Compiling wish,
                     CompileCache& cache) {
  std::random_device random;
  WorkerInfo info{.id = fmt::format("{:08x}{:08x}", random(), random()),
                  .name = name_of(offer, all),
                  .targets = offer.targets,
                  .toolchain = offer.toolchain,
                  .program_versions = {1, kProgramVersion},
                  .parallel_builds = parallel_builds(offer, all),
                  .memory_bytes = total_memory(),
                  .architecture = kHostArchitecture};
  if (!is_host(offer.device.backend)) return info;
  const bool is_slow = is_board() || offer.targets[0].emulated;
  if (wish == Compiling::here) cache.compiler();
  info.compiling = wish == Compiling::rather_elsewhere && !is_slow ? Compiling::here : wish;
  if (offer.toolchain.empty()) info.compiling = Compiling::elsewhere;
  if (info.compiling == Compiling::here && !is_slow && &offer == all.data())
    info.builds_for = architectures_with_compilers(cache);
  return info;
}

void run_self_test(WorkerInfo& info, Compiling wish, Evaluator& evaluator) {
  const bool is_cpu = is_host(info.targets[0].backend);
  if (is_cpu) info.fault = try_prebuilt_kernel(evaluator);
  if (info.fault.empty() && info.compiling != Compiling::elsewhere) {
    info.fault = try_compiled_kernel(evaluator, info.targets[0]);
    if (!info.fault.empty() && is_cpu && wish != Compiling::here) {
      log_event("compiler_failed",
                "{worker} leaves compiling to other workers, since with {toolchain} {reason}",
                {{"worker", info.name},
                 {"toolchain", info.toolchain},
                 {"reason", std::exchange(info.fault, "")}});
      info.compiling = Compiling::elsewhere;
      info.builds_for.clear();
    }
  }
}

Cooling cooling_for(const Offer& offer) {
  const Device& device = offer.device;
  if (!device.address.empty() || offer.targets[0].emulated) return {};
  const bool is_gpu = !is_host(device.backend) && offer.targets[0].isa != "cpu";
  return Cooling(
      {"/", device.processors.empty() ? usable_processors() : device.processors, is_gpu});
}

}  // namespace hone
