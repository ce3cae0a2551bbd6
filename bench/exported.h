// Hone as a contender: the library that `hone export` writes, called as a user's program would.
#pragma once

#include <string>
#include <vector>

#include "base/files.h"
#include "base/shared_library.h"
#include "bench/contender.h"

namespace hone::bench {

// Runs the `hone` beside this program, and returns what it prints on standard output.
std::string run_hone(std::vector<std::string> arguments);

// The kernel that lookup gives, exported and loaded for good. `options` go to `hone export`.
struct LoadedExport {
  LoadedExport(const Workload& workload, const std::vector<std::string>& options);

  template <class Function>
  Function* function(const std::string& suffix) const {
    Function* found = nullptr;
    library->bind(found, (name + "_" + suffix).c_str());
    return found;
  }

  std::string name;
  std::optional<SharedLibrary> library;
  std::string family;
  std::string match;
  double reported_us = 0;
  int64_t packed_bytes = 0;
  int64_t workspace_bytes = 0;
  int64_t output_bytes = 0;
  std::vector<Role> constants;
  std::vector<Role> inputs;
};

struct Exported {
  Contender contender;     // Named after its family.
  double reported_us = 0;  // What `hone best` says.
  std::string match;
};

// Loads the CPU kernel and packs its weights.
Exported export_kernel(const Workload& workload, const TensorBytes& inputs,
                       const std::vector<std::string>& options);

}  // namespace hone::bench
