#include "kernels/space/number_rules.h"

#include <bit>

#include "schema/ops/product/windows.h"
#include "schema/trial.h"

namespace hone {

bool predates_rules(const Program& program) {
  return program.workload.custom() == nullptr && program.code.constants.contains("INPUT_TYPE") &&
         !program.code.constants.contains(kKeepsRules);
}

bool lifts_rules(const Program& program) {
  const auto found = program.code.constants.find(kKeepsRules);
  return found != program.code.constants.end() && found->second == Constant(0);
}

bool spoils_channels(const Workload& workload) {
  // Only a window can meet padding, which some families skip and others multiply by zero.
  return is_float(workload.dtype.input) && !Windows(workload).axes().empty();
}

int64_t longest_chain(const Workload& workload) {
  // Each of n equal terms can be rounded the same way, by up to half of the sum's last place. In
  // all that is at most this many times n, relative to the sum.
  constexpr double kErrorPerTerm = 0.375 * 0x1p-24;
  return static_cast<int64_t>(
      std::bit_floor(static_cast<uint64_t>(default_max_error(workload.out) / kErrorPerTerm)));
}

}  // namespace hone
