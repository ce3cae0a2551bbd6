#include "kernels/cpu/arithmetic.h"

#include "kernels/compile/sources.h"
#include "schema/ops/gemm.h"

namespace hone::cpu {
namespace {

// Adds the extension to the kernel's features, if the instruction set has it.
bool take(const Isa& isa, const std::string& extension, Arithmetic& arithmetic) {
  if (isa.has(extension)) arithmetic.features.push_back(extension);
  return isa.has(extension);
}

bool take_vnni(const Isa& isa, Arithmetic& arithmetic) {
  return take(isa, "avx512vnni", arithmetic) || take(isa, "avxvnni", arithmetic);
}

void count_bits(const Workload& workload, const Isa& isa, Arithmetic& arithmetic) {
  arithmetic.product = Product::bits;
  arithmetic.per_word = 32;
  arithmetic.has_offsets = workload.has_offsets();
  if (isa.architecture == Architecture::aarch64) {
    arithmetic.spare_registers = 4;
    arithmetic.step_cost = take(isa, "dotprod", arithmetic) ? 3 : 4;
  } else {
    const bool counts = take(isa, "avx512vpopcntdq", arithmetic);
    arithmetic.spare_registers = counts ? 1 : 6;
    arithmetic.step_cost = counts ? 1.5 : 6;
  }
}

// Tells whether 8-bit weights are used so few times that fetching them costs more than widening
// them. Less a zero point, they would not fit a byte.
bool streams_bytes(const Workload& workload) {
  constexpr int64_t kMostRows = 2;
  const Gemm* gemm = workload.as<Gemm>();
  return gemm != nullptr && gemm->m <= kMostRows && is_eight_bit(workload.dtype.input) &&
         !workload.has_zero_points();
}

}  // namespace

Arithmetic Arithmetic::plain(const Workload& workload, const Isa& isa, int64_t shorts) {
  Arithmetic arithmetic{.converts_input = workload.dtype != DataType::f32,
                        .features = isa.features};
  if (workload.dtype.input == Element::f16) take(isa, "f16c", arithmetic);
  if (is_float(workload.dtype.input)) return arithmetic;
  arithmetic.product = Product::shorts;
  arithmetic.per_word = shorts;
  if (!take_vnni(isa, arithmetic)) {
    arithmetic.spare_registers = 1;
    arithmetic.step_cost =
        isa.architecture == Architecture::aarch64 ? static_cast<double>(shorts) : 1.3;
  }
  return arithmetic;
}

Arithmetic Arithmetic::densest(const Workload& workload, const Isa& isa) {
  const Element input = workload.dtype.input;
  const bool is_arm = isa.architecture == Architecture::aarch64;
  Arithmetic arithmetic{.features = isa.features};
  if (input == Element::b1) {
    count_bits(workload, isa, arithmetic);
  } else if (is_eight_bit(input) &&
             (take_vnni(isa, arithmetic) || take(isa, "dotprod", arithmetic))) {
    arithmetic.product = Product::bytes;
    arithmetic.per_word = 4;
    // x86 takes only unsigned inputs, Arm's dot product only signed ones, and i8mm either.
    arithmetic.pairs_rows = take(isa, "i8mm", arithmetic);
    arithmetic.signed_bytes = arithmetic.pairs_rows ? input == Element::s8 : is_arm;
    arithmetic.converts_input = arithmetic.signed_bytes != (input == Element::s8);
    arithmetic.has_offsets = arithmetic.converts_input || workload.has_offsets();
    if (arithmetic.pairs_rows) arithmetic.step_cost = 0.6;
  } else if (input == Element::bf16 && take(isa, "avx512bf16", arithmetic)) {
    arithmetic.product = Product::bf16_pairs;
    arithmetic.per_word = 2;
  } else if (input == Element::bf16 && take(isa, "bf16", arithmetic)) {
    arithmetic.product = Product::bf16_pairs;
    arithmetic.per_word = 2;
    arithmetic.pairs_rows = true;
    arithmetic.step_cost = 0.6;
  } else if (workload.dtype.has_half_sums && take(isa, "fp16", arithmetic)) {
    arithmetic.product = Product::halves;
    arithmetic.weight_bytes = 2;
    arithmetic.converts_input = true;
  } else if (input == Element::f16 && take(isa, "fp16fml", arithmetic)) {
    arithmetic.product = Product::f16_pairs;
    arithmetic.per_word = 2;
    arithmetic.step_cost = 2;
  } else {
    arithmetic = plain(workload, isa, 2);
    if (input == Element::f16 || input == Element::bf16 || streams_bytes(workload))
      arithmetic.weight_bytes = 2;
  }
  arithmetic.holds_rows = is_arm && input != Element::b1;
  return arithmetic;
}

// By llvm-mca, interleaved loads cost a Cortex-A53 more than they hide if it multiplies floats. And
// on any in-order core, weights that are widened as they are loaded would be waited for one by one.
std::optional<int64_t> Arithmetic::interleaving(const Isa& isa) const {
  if (!holds_rows || pairs_rows) return std::nullopt;
  if (product == Product::halves) return 1;
  return weight_bytes == kWordBytes && (product != Product::floats || isa.has("dotprod"));
}

Arithmetic Arithmetic::with(int64_t lanes) const {
  Arithmetic changed = *this;
  changed.depth_lanes = lanes;
  changed.holds_rows = holds_rows && lanes == 1;
  return changed;
}

std::vector<int64_t> depth_lane_counts(const Arithmetic& arithmetic, int64_t lanes, int64_t columns,
                                       int64_t steps) {
  // A tile of one vector loads an input for each product, and columns may leave lanes idle.
  const bool helps = columns <= lanes || 32 * round_up(columns, lanes) > 33 * columns;
  if (arithmetic.pairs_rows || arithmetic.product > Product::bits) return {1};
  std::vector<int64_t> counts = {1};
  for (int64_t count = 2; helps && count <= std::min(lanes, steps); count *= 2) {
    const bool fills_more = round_up(columns, lanes / count) < round_up(columns, 2 * lanes / count);
    if (fills_more || columns * count <= 4 * lanes) counts.push_back(count);
  }
  return counts;
}

}  // namespace hone::cpu
