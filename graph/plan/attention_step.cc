#include "graph/plan/attention_step.h"

#include "schema/ops/attention.h"

namespace hone::graph {
namespace {

// Gives the workload's pitch for an operand that lies so, if it has one.
std::optional<int64_t> pitch_of_heads(const Walk& walk, const Shape& shape) {
  if (walk == dense_walk(shape)) return 0;
  const Shape strides = strides_of(walk, shape).value_or(Shape(shape.size()));
  const int64_t pitch = shape[2] > 1 ? strides[2] : strides[0];
  const bool fits = pitch >= shape[1] * shape[3] &&
                    walk == walk_of(shape, {shape[2] * pitch, shape[3], pitch, 1});
  return fits ? std::optional(pitch) : std::nullopt;
}

// Gives the walk over every so manyth head, if those between only repeat them.
std::optional<Walk> without_repeats(const Fusion& heads, int64_t repeats) {
  const Shape& own = heads.shape();
  const Shape grouped = {own[0], own[1] / repeats, repeats, own[2], own[3]};
  const std::optional<Shape> strides =
      heads.view() != nullptr ? strides_of(heads.view()->walk, grouped) : std::nullopt;
  if (!strides || (*strides)[2] != 0) return std::nullopt;
  return walk_of({own[0], own[1] / repeats, 1, own[2], own[3]}, *strides);
}

class AttentionStep {
 public:
  AttentionStep(Term term, PlanBuilder& builder)
      : term_(term), builder_(builder), own_(term->workload.get<Attention>()) {}

  void add(Destinations& destinations) {
    if (!builder_.has_ranges()) find_heads_in_batch();
    find_groups();
    for (size_t i = 0; i < Attention::kRoles.size(); ++i) {
      const Role role = Attention::kRoles[i];
      const Shape shape = own_.shape_of(role);
      const std::optional<BufferView> view =
          role == Role::output ? destinations.wish(term_, {0, 2, 1, 3}) : view_of(role);
      const std::optional<int64_t> pitch = view ? pitch_of_heads(view->walk, shape) : std::nullopt;
      own_.pitches[i] = pitch.value_or(0);
      views_[role] = pitch ? view.value()
                     : role == Role::output
                         ? builder_.allocate(term_->type, dense_walk(shape))
                         : builder_.laid_out(term_->operand(role), dense_walk(shape));
    }
    if (own_.mask != Mask::none) place_mask();
    Workload workload = term_->workload;
    workload.attributes = own_;
    builder_.add_step(term_->origin, workload, views_);
    builder_.define(term_, views_.at(Role::output));
  }

 private:
  std::optional<BufferView> view_of(Role role) {
    if (views_.contains(role)) return views_.at(role);
    const Fusion value = builder_.value_of(term_->operand(role));
    return value.view() != nullptr ? std::optional(*value.view()) : std::nullopt;
  }

  // With three axes, nothing but the strides tells heads from samples.
  void find_heads_in_batch() {
    const std::optional<BufferView> query = view_of(Role::query);
    if (own_.heads > 1 || !query || pitch_of_heads(query->walk, own_.shape_of(Role::query)) ||
        !pitch_of_heads(query->walk, {1, own_.batch, own_.q, own_.dim}))
      return;
    own_.heads = own_.kv_heads = std::exchange(own_.batch, 1);
    if (own_.mask != Mask::none) own_.mask_axes[1] = std::exchange(own_.mask_axes[0], true);
  }

  // Exporters repeat the keys and the values for each head of a group.
  void find_groups() {
    const std::array cached = {builder_.value_of(term_->operand(Role::key)),
                               builder_.value_of(term_->operand(Role::value))};
    for (int64_t repeats = own_.kv_heads; repeats > 1 && cached[0].shape()[1] == own_.kv_heads;
         --repeats) {
      if (own_.kv_heads % repeats != 0) continue;
      Attention grouped = own_;
      grouped.kv_heads /= repeats;
      const std::optional<Walk> keys = without_repeats(cached[0], repeats);
      const std::optional<Walk> values = without_repeats(cached[1], repeats);
      if (!keys || !values || !pitch_of_heads(*keys, grouped.shape_of(Role::key)) ||
          !pitch_of_heads(*values, grouped.shape_of(Role::value)))
        continue;
      views_[Role::key] = {cached[0].view()->buffer, cached[0].view()->offset, *keys};
      views_[Role::value] = {cached[1].view()->buffer, cached[1].view()->offset, *values};
      own_ = grouped;
      return;
    }
  }

  // A mask that only repeats along an axis need not have it.
  void place_mask() {
    const Term mask = term_->operand(Role::mask);
    const std::optional<BufferView> view = view_of(Role::mask);
    Shape shape = own_.shape_of(Role::mask);
    if (const std::optional<Shape> strides = view ? strides_of(view->walk, shape) : std::nullopt) {
      Attention smaller = own_;
      for (size_t axis = 0; axis < own_.mask_axes.size(); ++axis)
        smaller.mask_axes[axis] =
            own_.mask_axes[axis] && (shape[axis] == 1 || (*strides)[axis] != 0);
      shape = smaller.shape_of(Role::mask);
      if (walk_of(shape, *strides) == dense_walk(shape)) {
        own_ = smaller;
        views_[Role::mask] = view.value();
        return;
      }
    }
    views_[Role::mask] = builder_.laid_out(mask, dense_walk(mask->shape));
  }

  Term term_;
  PlanBuilder& builder_;
  Attention own_;
  std::map<Role, BufferView> views_;
};

}  // namespace

void add_attention_step(Term term, PlanBuilder& builder, Destinations& destinations) {
  AttentionStep(term, builder).add(destinations);
}

}  // namespace hone::graph
