// Scaled dot-product attention: each query weighs the values by the softmax of its products with
// the keys. See docs/transformers.md.
#pragma once

#include <cmath>

#include "schema/ops/operator.h"

namespace hone {

// A true entry of a boolean mask takes part, one of an inverse mask does not, and a float is added.
enum class Mask { none, boolean, inverse, real };
// A row whose scores are all minus infinity gives zeros, or NaN as a bare softmax does.
enum class EmptyRows { zero, nan };
constexpr auto names_of(Mask) { return words("none", "bool", "inverse", "float"); }
constexpr auto names_of(EmptyRows) { return words("zero", "nan"); }

struct Attention {
  static const Operator& op();

  static constexpr std::array kRoles = {Role::query, Role::key, Role::value, Role::output};

  int64_t batch = 1;
  int64_t heads = 1;
  int64_t kv_heads = 1;  // Each serves a run of the queries' heads.
  int64_t q = 1;
  int64_t kv = 1;
  int64_t dim = 1;
  int64_t value_dim = 1;
  float scale = 1;
  float softcap = 0;       // If not 0, a score s becomes softcap * tanh(s / softcap).
  bool is_causal = false;  // Query i meets the keys up to i + kv - q.
  Mask mask = Mask::none;
  // These say whether the mask varies along the batch, the heads and the queries.
  std::array<bool, 3> mask_axes = {true, false, true};
  float fill = -HUGE_VALF;  // This takes the place of a score that a boolean mask leaves out.
  EmptyRows empty = EmptyRows::zero;
  // These go by kRoles. With 0 the heads follow each other. Else they lie side by side, in rows
  // that are so many elements apart.
  std::array<int64_t, 4> pitches = {};

  int64_t group() const { return heads / kv_heads; }
  bool has_boolean_mask() const { return mask == Mask::boolean || mask == Mask::inverse; }
  Shape shape_of(Role role) const;
  bool operator==(const Attention&) const = default;
};

inline float usual_scale(int64_t dim) {
  return static_cast<float>(1 / std::sqrt(static_cast<double>(dim)));
}

}  // namespace hone
