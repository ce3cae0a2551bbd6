#include "graph/evaluate.h"

#include <algorithm>
#include <cmath>

#include "base/resources.h"
#include "schema/ops/map.h"
#include "schema/strides.h"

namespace hone::graph {
namespace {

// A smaller tensor is not worth asking the system about.
constexpr int64_t kLeastCheckedElements = 1 << 24;

using Operands = std::vector<const Values*>;

double low_bits_in(Type type, int64_t whole) {
  if (type == Type::s16) return static_cast<int16_t>(whole);
  if (type == Type::u16) return static_cast<uint16_t>(whole);
  return type == Type::u32 ? static_cast<uint32_t>(whole) : static_cast<double>(whole);
}

// Calls `use` with the function, for operands of this type.
template <class Use>
void with_function(Function function, Type type, Use use) {
  if (type == Type::f32 && function == Function::add)
    return use([](double a, double b) -> double { return static_cast<float>(a + b); });
  if (type == Type::f32 && function == Function::mul)
    return use([](double a, double b) -> double { return static_cast<float>(a * b); });
  use([function, type, element = element_of(type)](double a, double b) {
    if (element) return apply_in(*element, function, a, b);
    if (type == Type::f64) return apply_to_reals(function, a, b);
    return low_bits_in(type, apply_to_integers(function, to_integer(a), to_integer(b)));
  });
}

Values applied(const Operation& operation, const Operands& operands) {
  const Type type = operation.operands[0]->type;
  const Values& a = *operands.front();
  const Values& b = *operands.back();
  Values result(a.size());
  if (operation.function == Function::where) {
    for (size_t i = 0; i < a.size(); ++i) result[i] = a[i] != 0 ? (*operands[1])[i] : b[i];
  } else if (operation.function == Function::cast) {
    for (size_t i = 0; i < a.size(); ++i) result[i] = cast_number(type, operation.type, a[i]);
  } else {
    with_function(operation.function, type,
                  [&](auto function) { std::ranges::transform(a, b, result.begin(), function); });
  }
  return result;
}

Values reduced(const Operation& operation, const Values& values) {
  const Type type = operation.type;
  Values result(operation.elements(),
                identity_of(operation.function, is_real(type) ? Element::f32 : Element::s64));
  auto next = values.begin();
  with_function(combination_of(operation.function), is_real(type) ? Type::f64 : type,
                [&](auto combine) {
                  for_each_offset(operation.operands[0]->shape, map_strides(operation.shape), 0,
                                  [&](int64_t at) { result[at] = combine(result[at], *next++); });
                });
  for (double& value : result) value = is_real(type) ? cast_number(Type::f64, type, value) : value;
  return result;
}

Values concatenated(const Operation& operation, const Operands& parts) {
  const int64_t rows = product(operation.shape, 0, operation.numbers[0]);
  Values result;
  result.reserve(operation.elements());
  for (int64_t row = 0; row < rows; ++row) {
    for (const Values* part : parts) {
      const int64_t width = std::ssize(*part) / rows;
      result.insert(result.end(), part->begin() + row * width, part->begin() + (row + 1) * width);
    }
  }
  return result;
}

Values gathered(const Operation& operation, const Operands& operands) {
  const auto axis = static_cast<size_t>(operation.numbers[0]);
  const int64_t size = operation.operands[0]->shape[axis];
  const int64_t inner = product(operation.shape, axis + 1);
  const Values& indices = *operands[1];
  const int64_t taps = std::ssize(indices) / operation.shape[axis];
  const bool is_weighted = operands.size() > 2;
  Values result(operation.elements(), -0.0);
  for (int64_t at = 0; at < std::ssize(result) / inner * taps; ++at) {
    const int64_t tap = at % std::ssize(indices);
    const int64_t index = to_integer(indices[tap]);
    if (index < -size || index >= size) reject("the index {} is not among {}", index, size);
    const double weight = is_weighted ? (*operands[2])[tap] : 1;
    const int64_t from = (at / std::ssize(indices) * size + (index + size) % size) * inner;
    for (int64_t i = 0; weight != 0 && i < inner; ++i)
      result[at / taps * inner + i] += weight * (*operands[0])[from + i];
  }
  for (double& value : result)
    value = is_weighted ? cast_number(Type::f64, operation.type, value) : value;
  return result;
}

Values computed_by_kernel(const Operation& operation, const Operands& operands) {
  const Workload& workload = operation.workload;
  TensorBytes inputs;
  for (size_t i = 0; i < operands.size(); ++i)
    inputs[operation.roles[i]] = encode(tensor_of(workload, operation.roles[i]), *operands[i]);
  Values result(operation.elements());
  workload.op().evaluate(workload, views_of(inputs), [&](const OutputRun& run) {
    for (int64_t i = 0; i < std::ssize(run.values); ++i)
      result[run.first + i * run.step] = nearest_in(workload.out, run.values[i]);
  });
  return result;
}

Values computed(const Operation& operation, const Operands& operands) {
  if (operation.elements() >= kLeastCheckedElements)
    require_memory(operation.elements() * 16, "computing a tensor in float64");
  const Shape& own = operands.empty() ? operation.shape : operation.operands[0]->shape;
  Shape strides = map_strides(own);
  switch (operation.kind) {
    case Kind::input: fail("an input is no constant");
    case Kind::opaque: reject("{}", operation.reason);
    case Kind::constant: {
      Values values = operation.data();
      if (std::ssize(values) != operation.elements())
        reject("it has {} values, but needs {}", values.size(), operation.elements());
      return values;
    }
    case Kind::reshape: return *operands[0];
    case Kind::transpose:
      return strided(*operands[0], operation.shape, permuted(strides, operation.numbers));
    case Kind::slice: {
      const int64_t stride = strides[operation.numbers[0]];
      strides[operation.numbers[0]] *= operation.numbers[2];
      return strided(*operands[0], operation.shape, strides, stride * operation.numbers[1]);
    }
    case Kind::broadcast: return strided(*operands[0], operation.shape, strides);
    case Kind::apply: return applied(operation, operands);
    case Kind::reduce: return reduced(operation, *operands[0]);
    case Kind::concat: return concatenated(operation, operands);
    case Kind::gather: return gathered(operation, operands);
    case Kind::kernel: break;
  }
  return computed_by_kernel(operation, operands);
}

}  // namespace

std::vector<bool> needed_by(const std::vector<Term>& terms, bool stop_at_constants) {
  std::vector<bool> is_needed(terms.empty() ? 0 : terms[0]->terms->all().size());
  for (std::vector<Term> waiting = terms; !waiting.empty();) {
    const Term term = waiting.back();
    waiting.pop_back();
    if (is_needed[term->place]) continue;
    is_needed[term->place] = true;
    if (!stop_at_constants || !term->is_constant)
      waiting.insert(waiting.end(), term->operands.begin(), term->operands.end());
  }
  return is_needed;
}

// A value is dropped once its last reader has been computed.
std::vector<Values> evaluate(const std::vector<Term>& terms) {
  struct Entry {
    Term term;
    int64_t readers = 0;
    Values values;
  };
  std::map<size_t, Entry> entries;
  for (std::vector<Term> waiting = terms; !waiting.empty();) {
    const Term term = waiting.back();
    waiting.pop_back();
    if (entries.try_emplace(term->place, Entry{term}).first->second.readers++ == 0)
      waiting.insert(waiting.end(), term->operands.begin(), term->operands.end());
  }
  const auto release = [&](Term term) {
    Entry& entry = entries.at(term->place);
    return --entry.readers == 0 ? std::exchange(entry.values, {}) : Values();
  };
  for (auto& [place, entry] : entries) {
    const Term term = entry.term;
    Operands operands;
    for (const Term operand : term->operands)
      operands.push_back(&entries.at(operand->place).values);
    if (term->kind == Kind::reshape && entries.at(term->operands[0]->place).readers == 1) {
      entry.values = release(term->operands[0]);
      continue;
    }
    entry.values = computed(term->terms->all()[place], operands);
    std::ranges::for_each(term->operands, release);
  }
  std::vector<Values> results;
  for (const Term term : terms) {
    results.push_back(release(term));
    if (entries.at(term->place).readers > 0) results.back() = entries.at(term->place).values;
  }
  return results;
}

Values evaluate(Term term) { return std::move(evaluate(std::vector{term})[0]); }

double cast_number(Type from, Type to, double number) {
  if (to == Type::f32) return static_cast<float>(number);
  if (to == Type::f64) return number;
  const Element source = is_real(from) ? Element::f32 : Element::s64;
  if (const std::optional<Element> element = element_of(to))
    return cast_value(source, *element, number);
  return low_bits_in(to, to_integer(number));
}

}  // namespace hone::graph
