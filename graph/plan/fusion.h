// A tensor that has not been computed yet: a formula over views of buffers, which takes in further
// elementwise operations, reductions and rearrangements until something needs it in memory. It then
// becomes one map.
#pragma once

#include "graph/plan/walk.h"
#include "schema/ops/map.h"

namespace hone::graph {

// The offset and the strides count elements.
struct BufferView {
  size_t buffer = 0;
  int64_t offset = 0;
  Walk walk;

  bool operator==(const BufferView&) const = default;
};

// Each method that gives nothing leaves it to its caller to compute the tensor first.
class Fusion {
 public:
  Fusion(BufferView view, Element element, Shape shape);
  static Fusion number(double value, Element element, Shape shape);
  static std::optional<Fusion> applied(Function function, Element element,
                                       const std::vector<Fusion>& operands);

  std::optional<Fusion> reduced(Function function, const Shape& shape) const;
  std::optional<Fusion> reshaped(const Shape& shape) const;
  std::optional<Fusion> transposed(const Shape& order) const;
  std::optional<Fusion> sliced(size_t axis, int64_t start, int64_t count, int64_t step) const;
  std::optional<Fusion> repeated(const Shape& shape) const;

  const Shape& shape() const { return shape_; }
  Element element() const { return items_[result_].step.element; }
  // It gives null unless there is nothing to compute.
  const BufferView* view() const;
  // Tells whether it costs no more to compute for each reader than to read.
  bool is_cheap() const;
  // Gives the two factors, if it is a product of views or numbers and nothing else.
  std::optional<std::pair<Fusion, Fusion>> factors() const;
  std::optional<double> as_number() const;

  // Gives a dense layout for it, in the order that its largest operand has. The result of a
  // reduction that is only repeated takes no more room for that.
  Walk natural_walk() const;

  struct Computation {
    Map map;
    std::vector<BufferView> inputs;
  };
  // Gives the map that computes it into this layout.
  std::optional<Computation> computation(const Walk& output) const;

 private:
  // A leaf has a view, and its step only its type.
  struct Item {
    Map::Step step;
    std::optional<BufferView> view;

    bool operator==(const Item&) const = default;
  };

  Fusion() = default;
  size_t add(const Item& item);
  // Takes in the other's items, and gives the number of its result.
  size_t absorb(const Fusion& other);
  std::optional<Fusion> moved(
      const Shape& shape,
      const std::function<std::optional<Walk>(const Walk&, int64_t&)>& move) const;
  std::optional<Fusion> within_limits() const;
  std::vector<Walk> walks() const;
  Shape leading_strides(const Shape& axes) const;
  bool varies_along_reduced_axes(const Shape& axes) const;
  bool is_reduced() const { return shape_ != domain_; }

  std::vector<Item> items_;
  size_t result_ = 0;
  Shape shape_;
  Shape domain_;  // The leaves walk over this. It is larger than the shape just after a reduction.
  // With reductions, this has the stride 0 along their axes, and is dense along the others.
  std::optional<Walk> marks_;
};

}  // namespace hone::graph
