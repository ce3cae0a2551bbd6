// The host's side of device/arithmetic.h: how a workload's products are taken on an instruction
// set.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/numbers.h"
#include "kernels/cpu/isa.h"
#include "schema/workload.h"

namespace hone::cpu {

// This is what a 32-bit word holds. One step of a reduction multiplies a word by a word.
enum class Product { floats, bf16_pairs, shorts, bytes, bits, f16_pairs, halves };

struct Arithmetic {
  // The most products a step, for the families that multiply panels.
  static Arithmetic densest(const Workload& workload, const Isa& isa);
  // Words of plain values, whose sums need no correction: floats, or `shorts` int16 to a word.
  static Arithmetic plain(const Workload& workload, const Isa& isa, int64_t shorts = 1);

  // Gives the same with so many lanes of a vector along the reduction.
  Arithmetic with(int64_t lanes) const;

  int64_t words(int64_t elements) const { return ceil_div(elements, per_word); }
  // Tells whether a run of so many inputs is a run of words as it lies.
  bool reads_in_place(int64_t elements) const {
    return !converts_input && elements % per_word == 0;
  }

  // Gives the registers that a row of so many vectors of sums takes in the inner loop.
  int64_t registers_for(int64_t vectors) const {
    return product == Product::halves ? ceil_div(vectors, 2) : vectors;
  }
  // Gives the default of the knob `interleave`, if device/lane_loop.h serves.
  std::optional<int64_t> interleaving(const Isa& isa) const;

  Product product = Product::floats;
  int64_t per_word = 1;
  int64_t depth_lanes = 1;  // See device/depth_lanes.h.
  // A packed word has so many. A 16-bit float, or a pair of bytes, can be widened as it is loaded.
  int64_t weight_bytes = 4;
  bool converts_input = false;
  bool signed_bytes = false;    // The instruction takes signed inputs.
  bool holds_rows = false;      // A tile keeps a vector of inputs for each row, to index its lanes.
  bool pairs_rows = false;      // See device/row_pairs.h.
  bool has_offsets = false;     // Panels end with a row of offsets for each tap.
  int64_t spare_registers = 0;  // A step needs so many beyond its operands.
  double step_cost = 1;         // In multiply-adds of floats.
  std::vector<std::string> features;
};

// Lists the values of `depth_lanes` that can help so many columns, each with a sum of `steps`.
std::vector<int64_t> depth_lane_counts(const Arithmetic& arithmetic, int64_t lanes, int64_t columns,
                                       int64_t steps);

}  // namespace hone::cpu
