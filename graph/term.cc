#include "graph/term.h"

#include <algorithm>

#include "graph/evaluate.h"
#include "schema/workload_rules.h"

namespace hone::graph {
namespace {

Term add_view(Kind kind, Term x, Shape shape, Shape numbers = {}) {
  return x->terms->add({kind, x->type, std::move(shape), {x}, std::move(numbers)});
}

void require_numeric(Type type) {
  if (!is_numeric(type)) reject("Hone does not compute values of {}", type_text(type));
}

bool takes(Function function, Type type) {
  if (type == Type::boolean) return is_logic(function) || function == Function::eq;
  return is_real(type) ? !is_logic(function) : !is_for_floats(function);
}

// A Split whose parts are joined again, as in YOLO's blocks, need not be undone by a copy.
void append_part(std::vector<Term>& parts, Term part, size_t axis) {
  const auto is_run = [&](Term term) {
    return term->kind == Kind::slice && term->numbers[0] == static_cast<int64_t>(axis) &&
           term->numbers[2] == 1;
  };
  const Term last = parts.empty() ? Term() : parts.back();
  if (!last || !is_run(last) || !is_run(part) || last->operands != part->operands ||
      last->numbers[1] + last->shape[axis] != part->numbers[1])
    return parts.push_back(part);
  parts.back() =
      slice(last->operands[0], axis, last->numbers[1], last->shape[axis] + part->shape[axis]);
}

}  // namespace

Term Operation::operand(Role role) const {
  const auto found = std::ranges::find(roles, role);
  return found == roles.end() ? Term() : operands[found - roles.begin()];
}

Term Terms::add(Operation operation) {
  if (!plausible(operation.shape))
    reject("the shape {} is impossible", printable(shape_text(operation.shape)));
  if (operation.elements() == 0 && operation.kind != Kind::input)
    operation = {Kind::constant,         operation.type, operation.shape, {}, {}, {},
                 [] { return Values(); }};
  operation.terms = this;
  operation.place = operations_.size();
  operation.origin = origin_;
  operation.is_constant =
      operation.kind != Kind::input && operation.kind != Kind::opaque &&
      std::ranges::all_of(operation.operands, [](Term each) { return each->is_constant; });
  return Term(&operations_.emplace_back(std::move(operation)));
}

Term Terms::joined(Shape shape, const std::vector<Term>& parts, int64_t axis) {
  Operation operation{Kind::concat, parts[0]->type, std::move(shape), parts, {axis}};
  auto& [earlier, own] = concats_[parts[0]->place];
  if (earlier && earlier->numbers[0] == axis && own.size() < parts.size() &&
      std::equal(own.begin(), own.end(), parts.begin())) {
    operation.operands.erase(operation.operands.begin() + 1,
                             operation.operands.begin() + std::ssize(own));
    operation.operands[0] = earlier;
  }
  own = parts;
  return earlier = add(std::move(operation));
}

Term Terms::input(Type type, Shape shape, int64_t place) {
  if (product(shape) == 0) return constant(type, std::move(shape), nullptr);
  return add({Kind::input, type, std::move(shape), {}, {place}});
}

Term Terms::constant(Type type, Shape shape, Data data) {
  return add(
      {.kind = Kind::constant, .type = type, .shape = std::move(shape), .data = std::move(data)});
}

Term Terms::scalar(Type type, double number) {
  require_numeric(type);
  return constant(type, {}, [=] { return Values{cast_number(Type::f64, type, number)}; });
}

Term Terms::opaque(Type type, Shape shape, std::string reason) {
  return add(
      {.kind = Kind::opaque, .type = type, .shape = std::move(shape), .reason = std::move(reason)});
}

Term Terms::ramp(Type type, int64_t rank, size_t axis, int64_t size) {
  const Term list = constant(type, {size}, [size] {
    const Shape numbers = counting(0, size);
    return Values(numbers.begin(), numbers.end());
  });
  return along_axis(list, axis, rank);
}

Term reshape(Term x, Shape shape) {
  if (shape == x->shape) return x;
  if (!plausible(shape) || product(shape) != x->elements())
    reject("the shape {} does not hold {}", printable(shape_text(shape)), shape_text(x->shape));
  return add_view(Kind::reshape, x, std::move(shape));
}

Term transpose(Term x, const Shape& order) {
  if (!std::ranges::is_permutation(order, counting(0, x->rank())))
    reject("its perm does not fit its input");
  if (std::ranges::is_sorted(order)) return x;
  return add_view(Kind::transpose, x, permuted(x->shape, order), order);
}

Term slice(Term x, size_t axis, int64_t start, int64_t count, int64_t step) {
  Shape shape = x->shape;
  const int64_t size = std::exchange(shape.at(axis), count);
  if (count == 1) step = 1;
  const int64_t last = start + (count - 1) * step;
  if (count > 0 && (std::min(start, last) < 0 || std::max(start, last) >= size))
    reject("an index is out of range");
  if (step < 0) return pick(x, axis, count, [=](int64_t i) { return start + i * step; });
  if (count == size) return x;
  return add_view(Kind::slice, x, std::move(shape), {static_cast<int64_t>(axis), start, step});
}

Term broadcast(Term x, const Shape& shape) {
  if (common_shape(x->shape, shape) != shape)
    reject("the shape {} does not fit {}", shape_text(x->shape), shape_text(shape));
  Shape own = x->shape;
  own.insert(own.begin(), shape.size() - own.size(), 1);
  return own == shape ? reshape(x, own) : add_view(Kind::broadcast, reshape(x, own), shape);
}

Term concat(const std::vector<Term>& parts, size_t axis) {
  const Term first = parts.at(0);
  Shape shape = first->shape;
  shape.at(axis) = 0;
  std::vector<Term> kept;
  for (const Term part : parts) {
    Shape own = part->shape;
    if (own.size() == shape.size()) own[axis] = shape[axis];
    // Some exporters join an empty tensor of any rank.
    if (own != shape && part->shape == Shape{0}) continue;
    if (own != shape || part->type != first->type) reject("its parts do not fit");
    shape[axis] += part->shape[axis];
    if (!plausible(shape)) reject("its output is too large");
    if (part->elements() > 0) append_part(kept, part, axis);
  }
  if (kept.empty()) return reshape(first, shape);
  if (kept.size() == 1) return kept[0];
  return first->terms->joined(shape, kept, static_cast<int64_t>(axis));
}

Term gather(Term x, size_t axis, Term indices, Term weights) {
  if (indices->type != Type::s32 && indices->type != Type::s64)
    reject("its indices are {}", type_text(indices->type));
  Shape shape = x->shape;
  if (std::exchange(shape.at(axis), indices->shape.at(0)) == 0 && product(shape) > 0)
    reject("it picks from an empty axis");
  std::vector<Term> operands = {x, indices};
  if (weights) operands.push_back(weights);
  return x->terms->add({Kind::gather, x->type, shape, operands, {static_cast<int64_t>(axis)}});
}

Term pick(Term x, size_t axis, int64_t count, const std::function<int64_t(int64_t)>& index) {
  return gather(x, axis, x->terms->constant(Type::s32, {count}, [=] {
    Values values(count);
    for (int64_t i = 0; i < count; ++i) values[i] = static_cast<double>(index(i));
    return values;
  }));
}

Term kernel(const Workload& workload, const std::map<Role, Term>& operands, const Shape& shape) {
  Terms& terms = *operands.begin()->second->terms;
  Operation operation{.kind = Kind::kernel, .type = type_of(workload.out), .workload = workload};
  try {
    validate(workload);
  } catch (const Error& error) {
    return terms.opaque(operation.type, shape, error.what());
  }
  for (const Tensor& tensor : tensors_of(workload)) {
    if (tensor.role == Role::output) operation.shape = tensor.shape;
    if (tensor.use == Use::output) continue;
    operation.roles.push_back(tensor.role);
    operation.operands.push_back(reshape(operands.at(tensor.role), tensor.shape));
  }
  return reshape(terms.add(std::move(operation)), shape);
}

Term apply(Function function, std::vector<Term> operands) {
  const Type type = operands.back()->type;
  Shape shape;
  for (size_t i = 0; i < operands.size(); ++i) {
    const Type due = function == Function::where && i == 0 ? Type::boolean : type;
    if (operands[i]->type != due)
      reject("it has {} beside {}", type_text(operands[i]->type), type_text(due));
    shape = common_shape(shape, operands[i]->shape);
  }
  Terms& terms = *operands[0]->terms;
  const Type result = is_comparison(function) ? Type::boolean : type;
  if (!is_numeric(type))
    return terms.opaque(result, shape, "Hone does not compute values of " + type_text(type));
  if (function != Function::where && !takes(function, type))
    reject("it does not take {}", type_text(type));
  if (function != Function::where && is_half(type)) {
    std::ranges::transform(operands, operands.begin(), widened);
    return cast(apply(function, std::move(operands)), result);
  }
  for (Term& operand : operands) operand = broadcast(operand, shape);
  return terms.add({Kind::apply, result, shape, std::move(operands), {}, function});
}

Term cast(Term x, Type type) {
  if (x->type == type) return x;
  if (!(is_numeric(x->type) || is_nibble(x->type)) || !is_numeric(type)) {
    return x->terms->opaque(
        type, x->shape,
        "Hone does not compute values of " + type_text(is_numeric(type) ? x->type : type));
  }
  return x->terms->add({Kind::apply, type, x->shape, {x}, {}, Function::cast});
}

Term where(Term condition, Term a, Term b) { return apply(Function::where, {condition, a, b}); }

Term reduce(Function function, Term x, const Shape& axes) {
  Shape shape = x->shape;
  for (const int64_t axis : axes) shape[axis_among(axis, x->rank())] = 1;
  if (shape == x->shape) return x;
  require_numeric(x->type);
  if (is_half(x->type) || x->type == Type::boolean)
    return cast(reduce(function, cast(x, is_half(x->type) ? Type::f32 : Type::u8), axes), x->type);
  if (x->elements() == 0) {
    const Element element =
        element_of(x->type).value_or(is_real(x->type) ? Element::f32 : Element::s64);
    return broadcast(like(x, identity_of(function, element)), shape);
  }
  return x->terms->add({Kind::reduce, x->type, shape, {x}, {}, function});
}

Term mean(Term x, const Shape& axes) {
  const Term sum = reduce(Function::sum, x, axes);
  if (sum == x || sum->elements() == 0) return sum;
  const int64_t count = x->elements() / sum->elements();
  return sum / static_cast<double>(count);
}

Term like(Term x, double number) { return x->terms->scalar(x->type, number); }

Term along_axis(Term list, size_t axis, int64_t rank) {
  Shape shape(rank, 1);
  shape.at(axis) = list->elements();
  return reshape(list, shape);
}

}  // namespace hone::graph
