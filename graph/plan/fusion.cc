#include "graph/plan/fusion.h"

#include <algorithm>
#include <cmath>

namespace hone::graph {
namespace {

// A later pass over a row repeats much of what the earlier ones did.
constexpr int64_t kMostReductions = 4;
// A byte less its zero point, times its scale, takes so many.
constexpr size_t kItemsOfDequantising = 7;

Walk as_marks(Walk walk) {
  int64_t kept = 1;
  for (size_t i = walk.size(); i-- > 0;) {
    if (walk[i].stride != 0) walk[i].stride = std::exchange(kept, kept * walk[i].size);
  }
  return joined(walk);
}

// Joins the neighbouring axes that every operand steps through as one.
void join_axes(Map& map) {
  std::vector<Shape*> all = {&map.out_strides};
  for (Map::Operand& input : map.inputs) all.push_back(&input.strides);
  for (int64_t axis = std::ssize(map.sizes) - 1; axis > 0; --axis) {
    const auto runs_on = [&](const Shape* strides) {
      return (*strides)[axis - 1] == (*strides)[axis] * map.sizes[axis];
    };
    if (map.is_reduced[axis - 1] != map.is_reduced[axis] || !std::ranges::all_of(all, runs_on))
      continue;
    map.sizes[axis] *= map.sizes[axis - 1];
    map.sizes.erase(map.sizes.begin() + axis - 1);
    map.is_reduced.erase(map.is_reduced.begin() + axis - 1);
    for (Shape* strides : all) strides->erase(strides->begin() + axis - 1);
  }
}

}  // namespace

Fusion::Fusion(BufferView view, Element element, Shape shape)
    : items_{{{.element = element}, std::move(view)}}, shape_(shape), domain_(std::move(shape)) {}

Fusion Fusion::number(double value, Element element, Shape shape) {
  Fusion fusion;
  fusion.add({{Function::constant, element, {}, std::isnan(value) ? NAN : value}});
  fusion.shape_ = fusion.domain_ = std::move(shape);
  return fusion;
}

size_t Fusion::add(const Item& item) {
  const size_t number = std::ranges::find(items_, item) - items_.begin();
  if (number == items_.size()) items_.push_back(item);
  return number;
}

size_t Fusion::absorb(const Fusion& other) {
  std::vector<size_t> numbers;
  for (Item item : other.items_) {
    for (size_t i = 0; i < arity_of(item.step.function); ++i)
      item.step.operands[i] = numbers[item.step.operands[i]];
    numbers.push_back(add(item));
  }
  return numbers[other.result_];
}

std::optional<Fusion> Fusion::applied(Function function, Element element,
                                      const std::vector<Fusion>& operands) {
  Fusion whole;
  whole.shape_ = whole.domain_ = operands[0].shape_;
  for (const Fusion& operand : operands) {
    if (!operand.marks_) continue;
    if (whole.marks_ && (whole.marks_ != operand.marks_ || whole.domain_ != operand.domain_))
      return std::nullopt;
    whole.marks_ = operand.marks_;
    whole.domain_ = operand.domain_;
  }
  Map::Step step{function, element};
  for (size_t i = 0; i < operands.size(); ++i) {
    const Fusion& own = operands[i];
    const std::optional<Fusion> spread =
        own.domain_ == whole.domain_ ? own
                                     : own.moved(whole.domain_, [&](const Walk& walk, int64_t&) {
                                         return graph::repeated(walk, own.domain_, whole.domain_);
                                       });
    if (!spread) return std::nullopt;
    step.operands[i] = whole.absorb(*spread);
  }
  whole.result_ = whole.add({step});
  return whole.within_limits();
}

std::optional<Fusion> Fusion::reduced(Function function, const Shape& shape) const {
  const Walk marks = walk_of(shape_, map_strides(shape));
  if (is_reduced() || (marks_ && marks_ != marks)) return std::nullopt;
  Fusion result = *this;
  result.marks_ = marks;
  result.shape_ = shape;
  result.result_ = result.add({{function, element(), {result_}}});
  return result.within_limits();
}

std::optional<Fusion> Fusion::moved(
    const Shape& shape,
    const std::function<std::optional<Walk>(const Walk&, int64_t&)>& move) const {
  if (is_reduced()) return std::nullopt;
  Fusion result = *this;
  result.shape_ = result.domain_ = shape;
  for (Item& item : result.items_) {
    if (!item.view) continue;
    const std::optional<Walk> walk = move(item.view->walk, item.view->offset);
    if (!walk) return std::nullopt;
    item.view->walk = *walk;
  }
  if (marks_) {
    int64_t offset = 0;
    const std::optional<Walk> marks = move(*marks_, offset);
    if (!marks || product(shape) != product(shape_)) return std::nullopt;
    result.marks_ = as_marks(*marks);
  }
  return result.within_limits();
}

std::optional<Fusion> Fusion::reshaped(const Shape& shape) const {
  return moved(shape, [](const Walk& walk, int64_t&) { return walk; });
}

std::optional<Fusion> Fusion::transposed(const Shape& order) const {
  return moved(permuted(shape_, order),
               [&](const Walk& walk, int64_t&) { return graph::transposed(walk, shape_, order); });
}

std::optional<Fusion> Fusion::sliced(size_t axis, int64_t start, int64_t count,
                                     int64_t step) const {
  Shape shape = shape_;
  shape[axis] = count;
  return moved(shape, [&](const Walk& walk, int64_t& offset) {
    return graph::sliced(walk, shape_, axis, start, count, step, offset);
  });
}

// What has to be computed is not repeated, unless it is computed once for a row that is reduced.
std::optional<Fusion> Fusion::repeated(const Shape& shape) const {
  if (is_reduced() && shape == domain_) {
    Fusion result = *this;
    result.shape_ = shape;
    return result;
  }
  if (!is_cheap()) return std::nullopt;
  return moved(shape,
               [&](const Walk& walk, int64_t&) { return graph::repeated(walk, shape_, shape); });
}

const BufferView* Fusion::view() const {
  const std::optional<BufferView>& first = items_[0].view;
  return items_.size() == 1 && first ? &*first : nullptr;
}

bool Fusion::is_cheap() const {
  if (items_.size() == 1) return true;
  const auto is_dear = [](const Item& item) {
    return item.view ? !is_eight_bit(item.step.element) : item.step.function > Function::mul;
  };
  return items_.size() <= kItemsOfDequantising && std::ranges::none_of(items_, is_dear);
}

std::optional<std::pair<Fusion, Fusion>> Fusion::factors() const {
  if (items_.size() != 3 || items_[result_].step.function != Function::mul ||
      items_[1].step.function != Function::constant)
    return std::nullopt;
  std::pair both(*this, *this);
  both.first.items_ = {items_[0]};
  both.second.items_ = {items_[1]};
  both.first.result_ = both.second.result_ = 0;
  return both;
}

std::optional<double> Fusion::as_number() const {
  return items_.size() == 1 && !items_[0].view ? std::optional(items_[0].step.number)
                                               : std::nullopt;
}

std::vector<Walk> Fusion::walks() const {
  std::vector<Walk> all = {joined({{product(domain_), 1}})};
  if (marks_) all.push_back(*marks_);
  for (const Item& item : items_) {
    if (item.view) all.push_back(item.view->walk);
  }
  return all;
}

std::optional<Fusion> Fusion::within_limits() const {
  if (items_.size() == 1) return *this;
  const auto leaves = static_cast<size_t>(
      std::ranges::count_if(items_, [](const Item& item) { return item.view.has_value(); }));
  const auto reduces = [](const Item& item) { return is_reduction(item.step.function); };
  const std::optional<Shape> axes = common_axes(walks());
  const bool fits = leaves <= Map::kMostInputs && items_.size() - leaves <= Map::kMostSteps &&
                    std::ranges::count_if(items_, reduces) <= kMostReductions && axes &&
                    axes->size() <= Map::kMostAxes;
  return fits ? std::optional(*this) : std::nullopt;
}

// Gives the strides of the leaf that has the most bytes.
Shape Fusion::leading_strides(const Shape& axes) const {
  Shape leading(axes.size());
  int64_t most = 0;
  for (const Item& item : items_) {
    if (!item.view) continue;
    int64_t bytes = element_bytes(item.step.element);
    for (const Factor& factor : item.view->walk) bytes *= factor.stride != 0 ? factor.size : 1;
    if (bytes <= most) continue;
    most = bytes;
    leading = strides_of(item.view->walk, axes).value();
  }
  return leading;
}

bool Fusion::varies_along_reduced_axes(const Shape& axes) const {
  const Shape marks = strides_of(marks_.value(), axes).value();
  std::vector<bool> varies;
  for (const auto& [step, view] : items_) {
    const Shape strides = view ? strides_of(view->walk, axes).value() : Shape(axes.size());
    bool own = false;
    for (size_t axis = 0; axis < axes.size(); ++axis) own |= marks[axis] == 0 && strides[axis] != 0;
    for (size_t i = 0; !is_reduction(step.function) && i < arity_of(step.function); ++i)
      own |= varies[step.operands[i]];
    varies.push_back(own);
  }
  return varies[result_];
}

Walk Fusion::natural_walk() const {
  const Shape axes = common_axes(walks()).value();
  const Shape order = memory_order(leading_strides(axes));
  if (!marks_ || varies_along_reduced_axes(axes)) return walk_in_order(axes, order);
  const Shape marks = strides_of(*marks_, axes).value();
  Shape kept = axes;
  for (size_t axis = 0; axis < axes.size(); ++axis) kept[axis] = marks[axis] == 0 ? 1 : axes[axis];
  const Walk compact = walk_in_order(kept, order);
  return is_reduced() ? compact : graph::repeated(compact, kept, axes).value();
}

std::optional<Fusion::Computation> Fusion::computation(const Walk& output) const {
  const std::optional<Walk> spread = graph::repeated(output, shape_, domain_);
  if (!spread) return std::nullopt;
  std::vector<Walk> all = walks();
  all.push_back(*spread);
  std::optional<Shape> axes = common_axes(all);
  if (!axes || axes->size() > Map::kMostAxes) return std::nullopt;
  if (axes->empty()) axes->push_back(1);
  const auto strides = [&](const Walk& walk) { return strides_of(walk, *axes).value(); };
  const Shape order = memory_order(is_reduced() ? leading_strides(*axes) : strides(*spread));

  Computation result{
      {.sizes = permuted(*axes, order), .out_strides = permuted(strides(*spread), order)}};
  Map& map = result.map;
  for (const int64_t axis : order) map.is_reduced.push_back(marks_ && strides(*marks_)[axis] == 0);
  std::vector<size_t> numbers(items_.size());
  for (size_t i = 0; i < items_.size(); ++i) {
    const auto& [step, view] = items_[i];
    if (!view) continue;
    numbers[i] = map.inputs.size();
    map.inputs.push_back({step.element, permuted(strides(view->walk), order)});
    result.inputs.push_back(*view);
  }
  for (size_t i = 0; i < items_.size(); ++i) {
    if (items_[i].view) continue;
    numbers[i] = map.values();
    Map::Step& step = map.steps.emplace_back(items_[i].step);
    for (size_t operand = 0; operand < arity_of(step.function); ++operand)
      step.operands[operand] = numbers[step.operands[operand]];
  }
  // A map does not repeat its result along the reduced axes.
  const Shape written = map.out_shape();
  for (size_t axis = 0; axis < written.size(); ++axis) {
    if (written[axis] == 1 && map.out_strides[axis] != 0) return std::nullopt;
  }
  join_axes(map);
  return result;
}

}  // namespace hone::graph
