#include "schema/custom/value.h"

#include <algorithm>
#include <cmath>
#include <compare>

namespace hone::custom {
namespace {

__extension__ using Wide = __int128;

std::string_view kind_of(const Value& value) {
  constexpr std::string_view kKinds[] = {"an integer", "a float", "a string", "a list"};
  return kKinds[value.held.index()];
}

[[noreturn]] void refuse(Operation op, const Value& left, const Value& right) {
  reject("{} does not take {} and {}", kOperators[static_cast<size_t>(op)], kind_of(left),
         kind_of(right));
}

int64_t narrowed(Wide number) {
  if (number < INT64_MIN || number > INT64_MAX) reject("an integer is over 64 bits");
  return static_cast<int64_t>(number);
}

// Unordered for a NaN, and for two types that only == and != take.
std::partial_ordering compare(Operation op, const Value& left, const Value& right, Steps& steps) {
  steps.take(1);
  if (left.is_number() && right.is_number()) return left.as_number() <=> right.as_number();
  if (left.word() != nullptr && right.word() != nullptr) {
    steps.take(std::ssize(*left.word()));
    return *left.word() <=> *right.word();
  }
  if (left.is_list() && right.is_list()) {
    const List& a = left.as_list();
    const List& b = right.as_list();
    for (size_t i = 0; i < std::min(a.size(), b.size()); ++i) {
      if (const auto order = compare(op, a[i], b[i], steps); !std::is_eq(order)) return order;
    }
    return a.size() <=> b.size();
  }
  if (op < Operation::equal) refuse(op, left, right);
  return std::partial_ordering::unordered;
}

bool is_among(const Value& item, const Value& all, Steps& steps) {
  if (item.word() != nullptr && all.word() != nullptr) {
    steps.take(std::ssize(*item.word()) * std::ssize(*all.word()));
    return all.word()->find(*item.word()) != std::string::npos;
  }
  return std::ranges::any_of(all.as_list(), [&](const Value& each) {
    return std::is_eq(compare(Operation::equal, item, each, steps));
  });
}

bool holds(Operation op, const Value& left, const Value& right, Steps& steps) {
  if (op >= Operation::among) return is_among(left, right, steps) == (op == Operation::among);
  const std::partial_ordering order = compare(op, left, right, steps);
  switch (op) {
    case Operation::less: return std::is_lt(order);
    case Operation::at_most: return std::is_lteq(order);
    case Operation::greater: return std::is_gt(order);
    case Operation::at_least: return std::is_gteq(order);
    default: return std::is_eq(order) == (op == Operation::equal);
  }
}

int64_t raised(int64_t base, int64_t exponent) {
  int64_t product = 1;
  // Beyond this only 0, 1 and -1 fit, which repeat.
  for (int64_t i = std::min(exponent, 64 + exponent % 2); i > 0; --i)
    product = narrowed(Wide{product} * base);
  return product;
}

// Python rounds a quotient down, so a remainder has the divisor's sign.
Wide on_integers(Operation op, Wide a, Wide b) {
  if ((op == Operation::shift_left || op == Operation::shift_right) && b < 0)
    reject("a shift is negative");
  const auto remainder = [&] { return (a % b + b) % b; };
  switch (op) {
    case Operation::bit_or: return a | b;
    case Operation::bit_xor: return a ^ b;
    case Operation::bit_and: return a & b;
    case Operation::shift_left: return a << std::min<Wide>(b, 64);
    case Operation::shift_right: return a >> std::min<Wide>(b, 64);
    case Operation::add: return a + b;
    case Operation::subtract: return a - b;
    case Operation::multiply: return a * b;
    case Operation::floor_divide: return (a - remainder()) / b;
    case Operation::modulo: return remainder();
    default: return raised(static_cast<int64_t>(a), static_cast<int64_t>(b));
  }
}

double on_floats(Operation op, double a, double b) {
  switch (op) {
    case Operation::add: return a + b;
    case Operation::subtract: return a - b;
    case Operation::multiply: return a * b;
    case Operation::divide: return a / b;
    case Operation::power:
      if (!std::isfinite(std::pow(a, b))) reject("{} ** {} is no finite real number", a, b);
      return std::pow(a, b);
    default: break;
  }
  const double rest = std::fmod(a, b);
  const bool crosses = rest != 0 && (rest < 0) != (b < 0);
  if (op == Operation::floor_divide) return std::round((a - rest) / b) - (crosses ? 1 : 0);
  return std::copysign(crosses ? rest + b : rest, b);
}

Value on_numbers(Operation op, const Value& left, const Value& right) {
  const bool divides = op >= Operation::divide && op <= Operation::modulo;
  const bool inverts = op == Operation::power && right.as_number() < 0;
  if ((divides && !right.is_true()) || (inverts && !left.is_true()))
    throw DivisionByZero("it divides by zero");
  if (left.integer() != nullptr && right.integer() != nullptr && op != Operation::divide &&
      !inverts)
    return {narrowed(on_integers(op, *left.integer(), *right.integer()))};
  if (op < Operation::add) refuse(op, left, right);
  return {
      on_floats(op, static_cast<double>(left.as_number()), static_cast<double>(right.as_number()))};
}

Value item_of(const List& items, int64_t index) {
  if (index < -std::ssize(items) || index >= std::ssize(items))
    reject("the index {} is outside a list of {}", index, items.size());
  return items[index < 0 ? index + std::ssize(items) : index];
}

void append(List& to, const List& items, Steps& steps) {
  for (const Value& item : items) {
    steps.take(item.word() != nullptr ? 1 + std::ssize(*item.word()) : 1);
    to.push_back(item);
  }
}

}  // namespace

bool Value::is_true() const {
  if (is_number()) return as_number() != 0;
  return is_list() ? !as_list().empty() : !word()->empty();
}

int64_t Value::as_integer() const {
  if (integer() == nullptr) reject("it has {} where an integer must be", kind_of(*this));
  return *integer();
}

long double Value::as_number() const {
  if (!is_number()) reject("it has {} where a number must be", kind_of(*this));
  return integer() != nullptr ? static_cast<long double>(*integer()) : std::get<double>(held);
}

const List& Value::as_list() const {
  if (!is_list()) reject("it has {} where a list must be", kind_of(*this));
  return *std::get<3>(held);
}

Value list_of(List items) { return {std::make_shared<const List>(std::move(items))}; }

int64_t truncated(const Value& number) {
  const long double whole = std::trunc(number.as_number());
  if (!(whole >= -0x1p63L && whole < 0x1p63L)) reject("an integer is over 64 bits");
  return static_cast<int64_t>(whole);
}

std::string to_text(const Value& value) {
  if (value.integer() != nullptr) return std::to_string(*value.integer());
  if (!value.is_number()) return value.is_list() ? "a list" : *value.word();
  const std::string text = fmt::format("{}", std::get<double>(value.held));
  return text.find_first_of(".en") == std::string::npos ? text + ".0" : text;
}

Value operate(Operation op, const Value& left, const Value& right, Steps& steps) {
  if (op <= Operation::not_among) return {int64_t{holds(op, left, right, steps)}};
  if (op == Operation::index) return item_of(left.as_list(), right.as_integer());
  if (left.is_number() && right.is_number()) return on_numbers(op, left, right);
  if (op == Operation::add && left.word() != nullptr && right.word() != nullptr) {
    steps.take(std::ssize(*left.word()) + std::ssize(*right.word()));
    return {*left.word() + *right.word()};
  }
  List items;
  if (op == Operation::add && left.is_list() && right.is_list()) {
    append(items, left.as_list(), steps);
    append(items, right.as_list(), steps);
  } else if (op == Operation::multiply && (left.is_list() || right.is_list())) {
    const List& part = (left.is_list() ? left : right).as_list();
    for (int64_t i = (left.is_list() ? right : left).as_integer(); i > 0 && !part.empty(); --i)
      append(items, part, steps);
  } else {
    refuse(op, left, right);
  }
  return list_of(std::move(items));
}

}  // namespace hone::custom
