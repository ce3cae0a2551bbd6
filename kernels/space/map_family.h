// The base of the families that serve maps. Their kernels read a map's steps from lists of
// constants, and pass over a row once for each level of reductions.
#pragma once

#include "kernels/compile/sources.h"
#include "kernels/space/family.h"
#include "schema/ops/map.h"

namespace hone {

// Gives the values that one reads, which for an input are none.
std::span<const size_t> operands_of(const Map& map, size_t value);
bool reduces(const Map& map, size_t value);
// Counts for each value the reductions that must follow each other before it is known.
std::vector<int64_t> levels_of(const Map& map);
// Adds the lists FUNCTIONS, TYPES, OPERANDS, NUMBERS, LEVELS and VARIES, which go by the values.
void add_steps(const Map& map, Constants& constants);

class MapFamily : public Family {
 public:
  std::string name() const final { return "map"; }
  bool is_for(const Operator& op) const final { return &op == &Map::op(); }
  bool takes_strides() const final { return true; }
  std::optional<std::string> refusal(const Workload& workload, const Target&) const final;
};

}  // namespace hone
