#include "graph/plan/kernel_steps.h"

#include <algorithm>
#include <cmath>

#include "graph/evaluate.h"
#include "graph/plan/attention_step.h"
#include "schema/ops/attention.h"
#include "schema/ops/gather.h"
#include "schema/ops/gemm.h"
#include "schema/ops/max_pool.h"

namespace hone::graph {
namespace {

// Pixels that lie a multiple of this apart compete for a few sets of the cache.
constexpr int64_t kConflictingBytes = 1024;
constexpr int64_t kPaddingBytes = 64;
// A factor of a GEMM's operand may go on its result instead, if it is at most this far from 1.
constexpr double kMostMovedFactor = 32;

struct Images {
  Layout layout = Layout::nhwc;
  int64_t pitch = 0;  // It is 0 if the pixels are dense.
};

Shape channels_last(const Shape& shape) {
  Shape order = counting(0, std::ssize(shape));
  std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return order;
}

// Gives the distances between the matrices and the rows, if each row is dense.
std::optional<Shape> pitch_of(Shape shape, std::optional<Shape> strides) {
  if (!strides || (shape.back() > 1 && strides->back() != 1)) return std::nullopt;
  strides->pop_back();
  if (shape[shape.size() - 2] == 1) strides->back() = shape.back();
  return std::ranges::count(*strides, 0) == 0 ? strides : std::nullopt;
}

std::optional<Shape> pitch_of(const BufferView* view, const Shape& shape) {
  return view != nullptr ? pitch_of(shape, strides_of(view->walk, shape)) : std::nullopt;
}

// Does the same for the transposed matrices.
std::optional<Shape> pitch_across(const BufferView* view, Shape shape) {
  std::optional<Shape> strides = view != nullptr ? strides_of(view->walk, shape) : std::nullopt;
  if (!strides) return std::nullopt;
  for (Shape* list : {&shape, &*strides}) std::swap(list->back(), (*list)[list->size() - 2]);
  return pitch_of(shape, strides);
}

class KernelStep {
 public:
  KernelStep(Term term, PlanBuilder& builder, Destinations& destinations)
      : term_(term),
        builder_(builder),
        destinations_(destinations),
        workload_(term->workload),
        usual_(builder.chooses("layout", "nhwc") ? Layout::nhwc : Layout::nchw) {}

  void add() {
    if (term_->kind == Kind::gather) return add_gather();
    if (Conv* conv = workload_.attributes.as<Conv>()) fit(*conv);
    if (Gemm* gemm = workload_.attributes.as<Gemm>()) fit(*gemm);
    if (MaxPool* pool = workload_.attributes.as<MaxPool>()) fit(*pool);
    if (!views_.contains(Role::output)) {
      const Walk walk = dense_walk(term_->shape);
      place_output([&](const BufferView* view) { return view != nullptr && view->walk == walk; },
                   counting(0, term_->rank()), walk);
    }
    std::map<Role, Term> constants;
    for (size_t i = 0; i < term_->roles.size(); ++i) {
      const Role role = term_->roles[i];
      const Term operand = term_->operands[i];
      if (is_constant(role, workload_)) {
        constants[role] = operand;
      } else if (!views_.contains(role)) {
        views_[role] =
            builder_.laid_out(operand, role == Role::residual ? views_.at(Role::output).walk
                                                              : dense_walk(operand->shape));
      }
    }
    builder_.add_step(term_->origin, workload_, views_).constants = std::move(constants);
    builder_.define(term_, views_.at(Role::output));
    if (moved_factor_ == 1) return;
    const Fusion factor =
        Fusion::number(nearest_in(Element::f32, moved_factor_), Element::f32, term_->shape);
    builder_.define(
        term_,
        Fusion::applied(Function::mul, Element::f32, {builder_.value_of(term_), factor}).value());
  }

 private:
  std::optional<Images> images_of(const BufferView* view, const Shape& shape) const {
    if (view == nullptr) return std::nullopt;
    const bool is_planar = view->walk == dense_walk(shape);
    if (is_planar && usual_ == Layout::nchw) return Images{Layout::nchw};
    const Shape strides = strides_of(view->walk, shape).value_or(Shape(shape.size()));
    int64_t pitch = shape[1];
    for (size_t axis = 0; axis < shape.size(); ++axis)
      pitch = axis != 1 && shape[axis] > 1 ? strides[axis] : pitch;
    if (view->walk == walk_in_order(shape, channels_last(shape), pitch))
      return Images{Layout::nhwc, pitch > shape[1] ? pitch : 0};
    return is_planar ? std::optional(Images{Layout::nchw}) : std::nullopt;
  }

  Walk usual_walk(const Shape& shape, int64_t pitch = 0) const {
    return walk_in_order(shape, builder_.image_order(std::ssize(shape)),
                         usual_ == Layout::nhwc ? pitch : 0);
  }

  // A squeeze-and-excite block multiplies each channel of an image by a factor.
  bool take_scaled_input(const Fusion& input, Conv& conv) {
    const auto factors = input.factors();
    if (!factors || !conv.is_pointwise() || workload_.dtype != DataType::f32 ||
        !builder_.is_for_host() || !builder_.chooses("scales", "fused") ||
        (builder_.has_ranges() && conv.axes.size() == 1))
      return false;
    const Walk spread = joined({{conv.n * conv.c, 1}, {conv.in_pixels(), 0}});
    for (const auto& [values, scales] : {std::pair{factors->first.view(), factors->second.view()},
                                         {factors->second.view(), factors->first.view()}}) {
      if (scales == nullptr || scales->walk != spread || !images_of(values, input.shape()))
        continue;
      views_ = {{Role::input, *values}, {Role::factors, *scales}};
      return conv.scales_input = true;
    }
    return false;
  }

  // The residual has to lie like the output, so it has a say in that.
  void place_output(const std::function<bool(const BufferView*)>& can_write, const Shape& order,
                    Walk fresh) {
    const Term residual = term_->operand(Role::residual);
    const std::optional<Fusion> added =
        residual ? std::optional(builder_.value_of(residual)) : std::nullopt;
    const BufferView* own = added && can_write(added->view()) ? added->view() : nullptr;
    const std::optional<BufferView> wish = destinations_.wish(term_, order);
    if (wish && can_write(&*wish) && (own == nullptr || own->walk == wish->walk)) {
      views_[Role::output] = *wish;
    } else {
      views_[Role::output] = builder_.allocate(term_->type, std::move(fresh));
    }
  }

  void fit(Conv& conv) {
    const Term x = term_->operand(Role::input);
    const Fusion input = builder_.value_of(x);
    if (!take_scaled_input(input, conv)) {
      const std::optional<Images> own = images_of(input.view(), x->shape);
      const bool is_read = own && (own->layout == usual_ || builder_.chooses("planes", "read"));
      views_[Role::input] =
          builder_.laid_out(x, is_read ? input.view()->walk : usual_walk(x->shape));
    }
    const Shape& shape = term_->shape;
    const int64_t bytes = element_bytes(workload_.out);
    const bool pads =
        builder_.chooses("pitch", "padded") && conv.k * bytes % kConflictingBytes == 0;
    place_output([&](const BufferView* view) { return images_of(view, shape).has_value(); },
                 builder_.image_order(term_->rank()),
                 usual_walk(shape, pads ? conv.k + kPaddingBytes / bytes : 0));
    const Images in = images_of(&views_.at(Role::input), x->shape).value();
    const Images out = images_of(&views_.at(Role::output), shape).value();
    conv.layout = in.layout;
    conv.changes_layout = out.layout != in.layout;
    conv.in_pitch = in.pitch;
    conv.out_pitch = out.pitch;
  }

  void fit(MaxPool& pool) {
    const Term x = term_->operand(Role::input);
    const Fusion input = builder_.value_of(x);
    const std::optional<Images> own = images_of(input.view(), x->shape);
    pool.layout = own ? own->layout : usual_;
    const Shape order =
        pool.layout == Layout::nhwc ? channels_last(x->shape) : counting(0, x->rank());
    views_[Role::input] = builder_.laid_out(x, walk_in_order(x->shape, order));
    const Walk walk = walk_in_order(term_->shape, order);
    place_output([&](const BufferView* view) { return view->walk == walk; }, order, walk);
  }

  // Attention scales its queries or keys. The softmax after it can do that for nothing.
  Fusion without_factor(Term operand) {
    Fusion value = builder_.value_of(operand);
    const auto factors = value.factors();
    if (!factors || workload_.weights != Weights::dynamic || workload_.dtype != DataType::f32 ||
        workload_.epilogue != Epilogue{})
      return value;
    for (const auto& [values, factor] : {*factors, std::pair(factors->second, factors->first)}) {
      const double size = std::abs(factor.as_number().value_or(0));
      const bool fits = pitch_of(values.view(), operand->shape).has_value();
      if (size < 1 / kMostMovedFactor || size > kMostMovedFactor ||
          !(fits || (operand == term_->operand(Role::weights) &&
                     pitch_across(values.view(), operand->shape))))
        continue;
      moved_factor_ *= factor.as_number().value();
      return values;
    }
    return value;
  }

  void fit(Gemm& gemm) {
    const Term a = term_->operand(Role::input);
    if (gemm.a == StorageA::mk) {
      const Fusion left =
          a == term_->operand(Role::weights) ? builder_.value_of(a) : without_factor(a);
      const Shape dense_across = gemm.batch > 1 ? Shape{gemm.m * gemm.k, gemm.m} : Shape{gemm.m};
      gemm.in_pitch = pitch_of(left.view(), a->shape).value_or(Shape{});
      if (gemm.in_pitch.empty() && pitch_across(left.view(), a->shape) == dense_across)
        gemm.a = StorageA::km;
      if (!gemm.in_pitch.empty() || gemm.a == StorageA::km) views_[Role::input] = *left.view();
    }
    if (workload_.weights == Weights::dynamic) {
      const Term b = term_->operand(Role::weights);
      const Fusion right = without_factor(b);
      const std::optional<Shape> along = pitch_of(right.view(), b->shape);
      const std::optional<Shape> across = pitch_across(right.view(), b->shape);
      if (!along && across) gemm.b = gemm.b == StorageB::kn ? StorageB::nk : StorageB::kn;
      gemm.weights_pitch = along.value_or(across.value_or(Shape{}));
      if (along || across) views_[Role::weights] = *right.view();
    }
    const Shape& shape = term_->shape;
    place_output([&](const BufferView* view) { return pitch_of(view, shape).has_value(); },
                 counting(0, term_->rank()), dense_walk(shape));
    gemm.out_pitch = pitch_of(&views_.at(Role::output), shape).value();
    gemm.drop_dense_pitches();
  }

  // Any order of the axes will do, as long as they are dense.
  void add_gather() {
    const Term x = term_->operands[0];
    const Term indices = term_->operands[1];
    const int64_t axis = term_->numbers[0];
    const std::optional<Shape> strides = strides_of(builder_.value_of(x).natural_walk(), x->shape);
    const Shape order = strides ? memory_order(*strides) : counting(0, x->rank());
    const Shape stored = permuted(x->shape, order);
    const size_t place = inverse_order(order)[axis];
    const Gather gather{product(stored, 0, place),
                        stored[place],
                        indices->shape[0],
                        product(stored, place + 1),
                        indices->rank() > 1 ? indices->shape[1] : 0,
                        element_of(indices->type).value()};
    for (const double index : indices->is_constant ? evaluate(indices) : Values()) {
      if (to_integer(index) < -gather.size || to_integer(index) >= gather.size)
        reject("the node '{}' has an index that is out of range", printable(term_->origin));
    }
    views_[Role::input] = builder_.laid_out(x, walk_in_order(x->shape, order));
    for (size_t i = 1; i < term_->operands.size(); ++i)
      views_[i == 1 ? Role::indices : Role::weights] =
          builder_.laid_out(term_->operands[i], dense_walk(indices->shape));
    const Walk walk = walk_in_order(term_->shape, order);
    place_output([&](const BufferView* view) { return view->walk == walk; }, order, walk);
    builder_
        .add_step(term_->origin, {.attributes = gather, .out = element_of(x->type).value()}, views_)
        .index_limit = indices->is_constant ? 0 : gather.size;
    builder_.define(term_, views_.at(Role::output));
  }

  Term term_;
  PlanBuilder& builder_;
  Destinations& destinations_;
  Workload workload_;
  Layout usual_;
  std::map<Role, BufferView> views_;
  double moved_factor_ = 1;
};

}  // namespace

void add_kernel_step(Term term, PlanBuilder& builder, Destinations& destinations) {
  if (term->workload.as<Attention>() != nullptr)
    return add_attention_step(term, builder, destinations);
  KernelStep(term, builder, destinations).add();
}

}  // namespace hone::graph
