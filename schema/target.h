// A Target is what a timing is valid for. Identical machines share one. Compiler and driver
// versions belong to a trial instead, so that an upgrade orphans nothing.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "base/enum_names.h"

namespace hone {

enum class BackendId { cpu, cuda, opencl };
constexpr auto names_of(BackendId) { return words("cpu", "cuda", "opencl"); }

// The host's kernels run on its own cores, with a number of threads, and on its own memory.
constexpr BackendId kHostBackend = BackendId::cpu;
constexpr bool is_host(BackendId backend) { return backend == kHostBackend; }

enum class Architecture { x86_64, aarch64 };
constexpr auto names_of(Architecture) { return words("x86_64", "aarch64"); }

#if defined(__aarch64__)
constexpr Architecture kHostArchitecture = Architecture::aarch64;
#else
constexpr Architecture kHostArchitecture = Architecture::x86_64;
#endif

// A target that spans big and little cores has this between their names.
constexpr const char* kBetweenKindsOfCore = " and ";

struct Target {
  BackendId backend = kHostBackend;
  std::string model;  // As the device calls itself.
  std::string core;   // The kind of core, which the model of a virtual machine often hides.
  std::string isa;    // Names the set of instruction-set features that kernels use.
  int threads = 1;    // Always 1 for a GPU.
  bool emulated = false;
  // These guide default configs, and are no part of the name.
  int64_t l2_bytes = 0;
  int units = 0;  // A GPU's multiprocessors.

  // The target's identity, such as "amd-epyc-f25m1-avx2-2t" or "cuda-nvidia-l4-58sm-sm-89".
  std::string name() const;
  Target with_threads(int count) const;
  // Tells whether a device that offers this target can measure for `wanted`.
  bool serves(const Target& wanted) const;

  bool operator==(const Target&) const = default;
};

// This is how a user picks a target.
struct TargetChoice {
  std::string target = "cpu";  // A back end or a target's name. In a filter, empty for any.
  std::string isa;             // Without one it means the device's widest.
  // With 0 it means as many as the name says, or else all that the device has.
  int threads = 0;

  // Gives the back end that `target` is, or whose target it names.
  BackendId backend() const;
  // As a filter on records, where a back end stands for all of its targets.
  bool covers(const Target& other) const;
};

constexpr int kMaxThreads = 4096;

// The distinct targets that `choice` can mean, given those on offer. An offer of N threads also
// stands for any fewer. A device's offers are listed widest ISA first.
std::vector<Target> matching_targets(const TargetChoice& choice, const std::vector<Target>& offers);

// The only one of `matches`, which is not empty. Rejects several, listing their names.
Target only_target(const TargetChoice& choice, const std::vector<Target>& matches);

// The target that `choice` means in the first of `sources` that has a match for it. Rejects a
// choice that has none, listing the targets there are.
using TargetSource = std::function<std::vector<Target>()>;
Target resolve_target(const TargetChoice& choice, const std::vector<TargetSource>& sources);

// "target cpu with isa avx2 and 4 threads", and "a-2t (cpu), b-4t (cpu)" or "none".
std::string describe(const TargetChoice& choice);
std::string describe(const std::vector<Target>& targets);

}  // namespace hone
