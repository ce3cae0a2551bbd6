// The functions that an expression may call.
#include <algorithm>
#include <cmath>

#include "schema/custom/value.h"

namespace hone::custom {
namespace {

const List& items_of(const Value& list, Steps& steps) {
  steps.take(std::ssize(list.as_list()));
  return list.as_list();
}

Value range(const List& given, Steps& steps) {
  const int64_t stop = given[given.size() > 1 ? 1 : 0].as_integer();
  const int64_t step = given.size() > 2 ? given[2].as_integer() : 1;
  if (step == 0) reject("a range's step is 0");
  List items;
  for (int64_t at = given.size() > 1 ? given[0].as_integer() : 0;
       step > 0 ? at < stop : at > stop;) {
    steps.take(1);
    items.emplace_back().held = at;
    if (__builtin_add_overflow(at, step, &at)) break;
  }
  return list_of(std::move(items));
}

template <Operation kBeats>
Value extreme(const List& given, Steps& steps) {
  const List& items = given.size() == 1 ? given[0].as_list() : given;
  if (items.empty()) reject("an empty list has no least or greatest");
  const Value* best = items.data();
  for (const Value& item : items) {
    if (operate(kBeats, item, *best, steps).is_true()) best = &item;
  }
  return *best;
}

Value sum(const List& given, Steps& steps) {
  Value total{0};
  for (const Value& item : items_of(given[0], steps))
    total = operate(Operation::add, total, item, steps);
  return total;
}

Value absolute(const List& given, Steps& steps) {
  return given[0].as_number() <= 0 ? operate(Operation::subtract, {0}, given[0], steps) : given[0];
}

template <class Rounding>
Value whole(const Value& number, Rounding round) {
  if (number.integer() != nullptr) return number;
  return {truncated({round(static_cast<double>(number.as_number()))})};
}

template <class Mapping>
Value real(const Value& number, Mapping map) {
  const double result = map(static_cast<double>(number.as_number()));
  if (!std::isfinite(result)) reject("{} is outside the function's domain", to_text(number));
  return {result};
}

Value common_divisor(const List& given, Steps& steps) {
  Value a{given[0].as_integer()};
  for (Value b{given[1].as_integer()}; b.is_true(); steps.take(1))
    a = std::exchange(b, operate(Operation::modulo, a, b, steps));
  return absolute({a}, steps);
}

constexpr size_t kAny = SIZE_MAX;

constexpr Function kFunctions[] = {
    {"range", 1, 3, range},
    {"min", 1, kAny, extreme<Operation::less>},
    {"max", 1, kAny, extreme<Operation::greater>},
    {"sum", 1, 1, sum},
    {"abs", 1, 1, absolute},
    {"math.gcd", 2, 2, common_divisor},
    {"list", 1, 1, [](const List& given, Steps&) { return given[0].as_list(), given[0]; }},
    {"len", 1, 1, [](const List& given, Steps&) { return Value{std::ssize(given[0].as_list())}; }},
    {"all", 1, 1,
     [](const List& given, Steps& steps) {
       return Value{int64_t{std::ranges::all_of(items_of(given[0], steps), &Value::is_true)}};
     }},
    {"any", 1, 1,
     [](const List& given, Steps& steps) {
       return Value{int64_t{std::ranges::any_of(items_of(given[0], steps), &Value::is_true)}};
     }},
    {"pow", 2, 2,
     [](const List& given, Steps& steps) {
       return operate(Operation::power, given[0], given[1], steps);
     }},
    {"bool", 1, 1, [](const List& given, Steps&) { return Value{int64_t{given[0].is_true()}}; }},
    {"int", 1, 1, [](const List& given, Steps&) { return Value{truncated(given[0])}; }},
    {"float", 1, 1,
     [](const List& given, Steps&) { return real(given[0], [](double x) { return x; }); }},
    {"round", 1, 1,
     [](const List& given, Steps&) {
       return whole(given[0], [](double x) { return std::nearbyint(x); });
     }},
    {"math.ceil", 1, 1,
     [](const List& given, Steps&) {
       return whole(given[0], [](double x) { return std::ceil(x); });
     }},
    {"math.floor", 1, 1,
     [](const List& given, Steps&) {
       return whole(given[0], [](double x) { return std::floor(x); });
     }},
    {"math.sqrt", 1, 1,
     [](const List& given, Steps&) {
       return real(given[0], [](double x) { return std::sqrt(x); });
     }},
    {"math.log2", 1, 1,
     [](const List& given, Steps&) {
       return real(given[0], [](double x) { return std::log2(x); });
     }},
};

}  // namespace

std::span<const Function> all_functions() { return kFunctions; }

}  // namespace hone::custom
