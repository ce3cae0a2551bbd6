// The heads of attention, as the operators that are spelt out take them.
#pragma once

#include "graph/fused/spelling.h"

namespace hone::graph {

// This is a value of [batch, heads, length, size].
struct Heads {
  std::string name;
  Shape shape;

  int64_t length() const { return shape[2]; }
};

// `shape` is the value's [batch, length, heads x size].
Heads split_heads(Spelling& s, const std::string& name, const Shape& shape, int64_t heads);
// Does the reverse.
std::string side_by_side(Spelling& s, const Heads& heads);
// An input has its heads first already, or side by side.
Heads heads_of_input(Spelling& s, size_t index, int64_t heads, const std::string& bias = "");

// Gives the node's scale and softcap, as hone.Attention takes them. One of 0 is left out.
NodeAttributes score_attributes(const Node& node);

// Gives the numbers from 0 on, as a constant.
std::string places_up_to(Spelling& s, Type type, int64_t count);

// Turns pairs of each head's first 2 x `pairs` elements by the angles of their position. `cosines`
// and `sines` are of [batch or 1, length, pairs].
Heads rotated(Spelling& s, const Heads& heads, const std::string& cosines, const std::string& sines,
              int64_t pairs, bool is_interleaved);

}  // namespace hone::graph
