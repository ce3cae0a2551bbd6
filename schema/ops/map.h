// A map computes each output from the inputs' elements at the same place, and from reductions over
// some axes. With strides on every operand, it also copies, transposes and broadcasts. So it stands
// for a chain of elementwise nodes, a norm or a softmax. See docs/workloads.md.
#pragma once

#include <array>
#include <bit>

#include "schema/ops/map/functions.h"
#include "schema/ops/operator.h"

namespace hone {

struct Map {
  static const Operator& op();

  static constexpr size_t kMostAxes = 12;
  static constexpr size_t kMostInputs = 12;
  static constexpr size_t kMostSteps = 64;

  // A stride of 0 repeats an element along that axis. It is also the stride of an axis of size 1.
  struct Operand {
    Element element = Element::f32;
    Shape strides;

    bool operator==(const Operand&) const = default;
  };

  // Values are numbered: first the inputs, and then the steps. A step reads earlier ones.
  struct Step {
    Function function = Function::constant;
    Element element = Element::f32;  // This is the result's type.
    std::array<size_t, 3> operands = {};
    double number = 0;  // Only a constant has one.

    bool operator==(const Step& other) const {
      return function == other.function && element == other.element && operands == other.operands &&
             std::bit_cast<uint64_t>(number) == std::bit_cast<uint64_t>(other.number);
    }
  };

  Shape sizes;
  std::vector<bool> is_reduced;  // Every reduction runs over the axes that are marked here.
  std::vector<Operand> inputs;
  std::vector<Step> steps;
  Shape out_strides;

  // The last value is the output.
  size_t values() const { return inputs.size() + steps.size(); }
  Element element_of(size_t value) const;
  // It gives null for an input.
  const Step* step_of(size_t value) const;
  // Tells for each value whether it varies along the reduced axes.
  std::vector<bool> varying() const;
  // Counts the elements that go into each result of a reduction.
  int64_t reduced_elements() const;
  // The reduced axes have size 1 here, unless the output varies along them.
  Shape out_shape() const;

  static Role role_of(size_t input);

  bool operator==(const Map&) const = default;
};

// Gives the strides of a dense tensor as a map has them.
Shape map_strides(const Shape& shape);
Workload workload_of(Map map);

}  // namespace hone
