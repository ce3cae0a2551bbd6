#include "kernels/cpu/host.h"

#include <unistd.h>

#include <algorithm>
#include <set>

#include "base/process.h"
#include "base/resources.h"
#include "kernels/cpu/cpuid.h"
#include "kernels/cpu/isa.h"
#include "kernels/cpu/loaded_openmp.h"

namespace hone::cpu {
namespace {

bool is_reported(const std::string& feature) {
  const CpuidBit* at = cpuid_bit(feature);
  return at != nullptr && at->architecture == kHostArchitecture &&
         hone_cpu_has(at->leaf, at->subleaf, at->word, at->bit, at->state);
}

ArmCore own_core() {
  uint64_t id = 0;
#if defined(__aarch64__)
  if ((getauxval(AT_HWCAP) & HWCAP_CPUID) != 0) __asm__ volatile("mrs %0, midr_el1" : "=r"(id));
#endif
  const auto bits = static_cast<unsigned>(id);
  return {bits >> 24, bits >> 4 & 0xfff, bits >> 20 & 0xf};
}

Chip chip_with(const std::vector<int>& processors) {
  Chip chip = read_chip({"/", kHostArchitecture, processors, is_reported,
                         sysconf(_SC_LEVEL2_CACHE_SIZE), own_core()});
  const int64_t quota = core_quota();
  for (Cluster& cluster : chip.clusters) {
    for (Target& target : cluster.targets) {
      target.threads = static_cast<int>(std::min<int64_t>(target.threads, quota));
      target.emulated |= environment_variable("HONE_EMULATOR").has_value();
    }
  }
  return chip;
}

}  // namespace

Chip host_chip() { return chip_with(usable_processors()); }

Chip chip_of_process() {
  const std::vector<int> places = processors_of_openmp();
  return places.empty() ? host_chip() : chip_with(places);
}

std::vector<Target> host_targets() { return targets_of(host_chip()); }

std::vector<Target> targets_of(const Chip& chip) {
  std::vector<Target> targets;
  for (const Cluster& cluster : chip.clusters)
    targets.insert(targets.end(), cluster.targets.begin(), cluster.targets.end());
  return targets;
}

bool host_has(const std::string& feature) {
  if (is_reported(feature)) return true;
  return kHostArchitecture == Architecture::aarch64 &&
         std::ranges::all_of(host_chip().clusters, [&](const Cluster& cluster) {
           return isa_named(cluster.targets.at(0).isa).has(feature);
         });
}

}  // namespace hone::cpu
