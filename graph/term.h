// Every operator of a model is written in terms of a few primitive operations on whole tensors.
// That one spelling gives its shapes, its float64 definition, and the kernels that compute it.
#pragma once

#include <deque>
#include <map>
#include <memory>

#include "graph/types.h"
#include "schema/ops/map/functions.h"

namespace hone::graph {

struct Operation;
class Terms;

// A Term is a handle to an Operation, and is valid while the Terms that made it are.
class Term {
 public:
  Term() = default;
  explicit Term(const Operation* operation) : operation_(operation) {}

  const Operation* operator->() const { return operation_; }
  explicit operator bool() const { return operation_ != nullptr; }
  bool operator==(const Term&) const = default;

 private:
  const Operation* operation_ = nullptr;
};

enum class Kind {
  input,     // `numbers` has its place among the model's inputs.
  constant,  // It has `data`.
  opaque,    // Only its shape is known, and `reason` says why.
  reshape,
  transpose,  // `numbers` has the order of the axes.
  slice,      // `numbers` has the axis, the start, and a positive step.
  broadcast,  // It has its operand's rank.
  apply,      // Its `function` takes operands of its own shape.
  reduce,     // Its `function` runs over the axes that it has of size 1.
  concat,     // `numbers` has the axis.
  gather,     // `numbers` has the axis. The operands are the data, the indices and any weights.
  kernel      // It computes `workload`, from operands in its `roles`.
};

// This is what a dequantised term was made of.
struct Dequantised {
  Term source;
  double scale = 1;
  double zero_point = 0;
};

struct Operation {
  Kind kind = Kind::input;
  Type type = Type::unknown;
  Shape shape;
  std::vector<Term> operands;
  Shape numbers;
  Function function = Function::constant;
  Data data;
  std::string reason;
  Workload workload;
  std::vector<Role> roles;
  std::optional<Dequantised> dequantised;

  // Terms::add sets these.
  Terms* terms = nullptr;
  size_t place = 0;  // Its operands come earlier.
  bool is_constant = false;
  std::string origin;  // This is the name of the node that it is a part of.

  int64_t rank() const { return std::ssize(shape); }
  int64_t elements() const { return product(shape); }
  // Gives the operand of a kernel that has this role, or a null one.
  Term operand(Role role) const;
};

class Terms {
 public:
  Terms() = default;
  Terms(const Terms&) = delete;
  Terms& operator=(const Terms&) = delete;

  // Rejects a shape that is too large. A term without elements becomes a constant.
  Term add(Operation operation);
  // Later terms are a part of this node.
  void begin(std::string origin) { origin_ = std::move(origin); }
  const std::deque<Operation>& all() const { return operations_; }

  Term input(Type type, Shape shape, int64_t place = 0);
  Term constant(Type type, Shape shape, Data data);
  // The number is rounded to the type.
  Term scalar(Type type, double number);
  Term opaque(Type type, Shape shape, std::string reason = "Hone has no kernels for this operator");
  // The parts fit. An earlier Concat of the first of them stands for those, so that DenseNet's
  // features stay where they are.
  Term joined(Shape shape, const std::vector<Term>& parts, int64_t axis);
  // Counts 0, 1, 2 and so on along one axis of a shape whose other sizes are 1.
  Term ramp(Type type, int64_t rank, size_t axis, int64_t size);

 private:
  std::deque<Operation> operations_;
  std::string origin_;
  // This is the last Concat that begins with the term in each place, and its parts as it was given
  // them.
  std::map<size_t, std::pair<Term, std::vector<Term>>> concats_;
};

// All of these reject operands that do not fit.
Term reshape(Term x, Shape shape);
Term transpose(Term x, const Shape& order);
Term slice(Term x, size_t axis, int64_t start, int64_t count, int64_t step = 1);
Term broadcast(Term x, const Shape& shape);
Term concat(const std::vector<Term>& parts, size_t axis);
// The indices are a list, or with weights a matrix that has a row for each slice of the result.
Term gather(Term x, size_t axis, Term indices, Term weights = {});
// Does the same with constant indices, given by their place in the list.
Term pick(Term x, size_t axis, int64_t count, const std::function<int64_t(int64_t)>& index);
// The operands are reshaped to what the workload has. The result is opaque if it is not valid.
Term kernel(const Workload& workload, const std::map<Role, Term>& operands, const Shape& shape);

// The operands repeat to one shape, as in NumPy.
Term apply(Function function, std::vector<Term> operands);
Term cast(Term x, Type type);
Term where(Term condition, Term a, Term b);
// The axes stay, with a size of 1.
Term reduce(Function function, Term x, const Shape& axes);
Term mean(Term x, const Shape& axes);

// Gives a scalar of the same type.
Term like(Term x, double number);
inline Term apply(Function function, Term x) { return apply(function, std::vector{x}); }
inline Term apply(Function function, Term a, Term b) { return apply(function, std::vector{a, b}); }
inline Term apply(Function function, Term a, double b) { return apply(function, a, like(a, b)); }
inline Term operator+(Term a, Term b) { return apply(Function::add, a, b); }
inline Term operator-(Term a, Term b) { return apply(Function::sub, a, b); }
inline Term operator*(Term a, Term b) { return apply(Function::mul, a, b); }
inline Term operator/(Term a, Term b) { return apply(Function::div, a, b); }
inline Term operator+(Term a, double b) { return a + like(a, b); }
inline Term operator*(Term a, double b) { return a * like(a, b); }
inline Term operator/(Term a, double b) { return a / like(a, b); }
inline Term operator/(double a, Term b) { return like(b, a) / b; }
inline Term operator-(Term x) { return apply(Function::neg, x); }
inline Term negation(Term truth) { return apply(Function::bit_xor, truth, 1); }
inline Term clamp(Term x, double least, double most) {
  return apply(Function::min, apply(Function::max, x, least), most);
}
// Halves become float32, and other types stay.
inline Term widened(Term x) { return is_half(x->type) ? cast(x, Type::f32) : x; }
// Lays a list along one axis of a shape with this rank.
Term along_axis(Term list, size_t axis, int64_t rank);

}  // namespace hone::graph
