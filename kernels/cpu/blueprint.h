// The host's side of device/entries.h: turns what a family says about its kernel into a Program,
// adding the sources, the buffers and the constants that all CPU families have in common.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "kernels/cpu/tiling.h"
#include "kernels/space/product_family.h"
#include "schema/program.h"

namespace hone::cpu {

struct Blueprint {
  std::string main_file;
  Arithmetic arithmetic;
  Tiling tiling;
  TaskGrid tasks;
  std::map<std::string, Constant> constants;  // The family's own, which win over the shared ones.
  int64_t weight_words = 0;                   // Once packed.
  int64_t scratch_words = 0;                  // Each thread gets so many.
  bool packs_dynamic_weights = false;         // The family does so itself, in its scratch.
  int64_t split_k = 1;                        // It writes so many partial sums of each output.
  // The family reads and writes with the channels first, and any other layout is transposed.
  bool lanes_are_pixels = false;
  std::optional<Conv> shape;  // The family sees this in place of the workload's own.
};

Program make_program(const Workload& workload, const Target& target, Blueprint blueprint);

// These are parts of that, for a family with entries of its own. They go with device/parameters.h
// and device/arithmetic.h.
std::vector<std::string> entry_arguments(const Workload& workload, Stage stage);
int64_t parameter_bytes(const Workload& workload);
void add_arithmetic(const Arithmetic& arithmetic, const Target& target, Constants& constants);

// A GEMM, or the one of a convolution that has a filter of 1, no padding and one group. Its rows
// are the output's pixels.
std::optional<Gemm> as_gemm(const Workload& workload);

// The `depth_block` knob, for a reduction of `words` at each of `taps`. Partial sums wait in the
// output, so only one of floats can be cut.
Knob depth_knob(const Workload& workload, int64_t least, int64_t words, int64_t taps = 1);
// Gives the same for a family whose partial sums can always wait.
Knob cut_depth_knob(const Workload& workload, int64_t least, int64_t words, int64_t taps = 1);

// Tells whether the output is transposed into place after a loop whose lanes are channels, or
// pixels.
bool transposes_output(const Workload& workload, bool lanes_are_pixels = false);

// Gives what the transposes round such a loop cost each thread.
double transpose_cycles(const Workload& workload, const Tiling& tiling,
                        bool lanes_are_pixels = false);

}  // namespace hone::cpu
