#include "kernels/cpu/host.h"

#include <dlfcn.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <set>

#include "base/numbers.h"
#include "base/shared_library.h"
#include "kernels/cpu/cpuid.h"
#include "kernels/cpu/isa.h"

namespace hone::cpu {
namespace {

// This process's control group and those above it, each of which can have limits.
std::vector<Path> control_groups() {
  std::vector<Path> groups = {"/sys/fs/cgroup"};
  for (const std::string& line : split(read_if_present("/proc/self/cgroup").value_or(""), '\n')) {
    if (!line.starts_with("0::/")) continue;
    for (const Path& part : Path(line.substr(4))) groups.push_back(groups.back() / part);
  }
  return groups;
}

int64_t memory_limit(const char* key, bool less_used) {
  const std::string line = field_of(read_if_present("/proc/meminfo").value_or(""), key);
  const std::optional<int64_t> kib = parse_integer(split(line, ' ')[0]);
  int64_t bytes = kib ? *kib * 1024 : sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  for (const Path& group : control_groups()) {
    const std::optional<int64_t> most = number_in(group / "memory.max");
    if (!most) continue;
    const std::vector<std::string> used =
        split_words(read_if_present(group / "memory.stat").value_or(""));
    const bool counts = less_used && used.size() > 1 && used[0] == "anon";
    bytes = std::min(bytes, *most - (counts ? parse_integer(used[1]).value_or(0) : 0));
  }
  return bytes;
}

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

// Empty unless an OpenMP runtime is loaded and binds its threads.
std::vector<int> processors_of_openmp() {
  std::set<int> processors;
  for (const char* name : {"libgomp.so.1", "libomp.so.5", "libomp.so", "libiomp5.so"}) {
    if (dlopen(name, RTLD_LAZY | RTLD_NOLOAD) == nullptr) continue;
    const SharedLibrary runtime("OpenMP", {name});
    for (int place = 0; place < runtime.call("omp_get_num_places"); ++place) {
      std::vector<int> numbers(runtime.call("omp_get_place_num_procs", place));
      runtime.call<void>("omp_get_place_proc_ids", place, numbers.data());
      processors.insert(numbers.begin(), numbers.end());
    }
    break;
  }
  return {processors.begin(), processors.end()};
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

int64_t core_quota() {
  int64_t cores = kMaxThreads;
  for (const Path& group : control_groups()) {
    std::vector<std::string> words = split_words(read_if_present(group / "cpu.max").value_or(""));
    words.resize(2);
    const int64_t quota = parse_integer(words[0]).value_or(0);
    const int64_t period = parse_integer(words[1]).value_or(0);
    if (quota > 0 && period > 0) cores = std::min(cores, ceil_div(quota, period));
  }
  return cores;
}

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

std::vector<int> usable_processors() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) fail_errno("cannot read the CPU mask");
  std::vector<int> processors;
  for (int processor = 0; processor < CPU_SETSIZE; ++processor) {
    if (CPU_ISSET(processor, &allowed)) processors.push_back(processor);
  }
  return processors;
}

bool try_to_pin_to(const std::vector<int>& processors) {
  cpu_set_t wanted;
  CPU_ZERO(&wanted);
  for (const int processor : processors) CPU_SET(processor, &wanted);
  // Linux leaves out those that are offline, and says nothing unless all are.
  return sched_setaffinity(0, sizeof wanted, &wanted) == 0 && usable_processors() == processors;
}

void pin_to(const std::vector<int>& processors) {
  if (!try_to_pin_to(processors))
    fail("some of the target's processors have gone offline; start the worker again");
}

int64_t total_memory() { return memory_limit("MemTotal", false); }
int64_t available_memory() { return memory_limit("MemAvailable", true); }

void require_memory(int64_t bytes, const char* what) {
  const int64_t available = available_memory();
  if (bytes > available) {
    fail("{} takes {} MiB of memory, but this machine has {} MiB free", what, bytes >> 20,
         available >> 20);
  }
}

}  // namespace hone::cpu
