// Python's values and operators, as far as T1 files use them. A bool is an integer and a tuple is a
// list. An integer that leaves 64 bits is an error, and never wraps.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "base/error.h"

namespace hone::custom {

struct Value;
using List = std::vector<Value>;

struct Value {
  std::variant<int64_t, double, std::string, std::shared_ptr<const List>> held;

  // The result is null for another type.
  const int64_t* integer() const { return std::get_if<int64_t>(&held); }
  const std::string* word() const { return std::get_if<std::string>(&held); }
  bool is_number() const { return held.index() < 2; }
  bool is_list() const { return held.index() == 3; }
  bool is_true() const;

  // These reject another type. A long double holds every number exactly.
  int64_t as_integer() const;
  long double as_number() const;
  const List& as_list() const;
};

Value list_of(List items);

// As Python's int().
int64_t truncated(const Value& number);
// As Python's str(), but a list is only "a list".
std::string to_text(const Value& value);

// Work that may still be done. Each item of a list or a text that is made or read is a step, so
// this bounds memory too.
class Steps {
 public:
  explicit Steps(int64_t most) : most_(most), left_(most) {}

  void take(int64_t count) {
    if (count > left_) reject("it takes more than {} steps", most_);
    left_ -= count;
  }
  int64_t taken() const { return most_ - left_; }

 private:
  int64_t most_;
  int64_t left_;
};

class DivisionByZero : public Error {
 public:
  explicit DivisionByZero(const std::string& message) : Error(ErrorKind::bad_input, message) {}
};

// These are in the order of kOperators.
enum class Operation {
  less,
  at_most,
  greater,
  at_least,
  equal,
  unequal,
  among,
  not_among,
  bit_or,
  bit_xor,
  bit_and,
  shift_left,
  shift_right,
  add,
  subtract,
  multiply,
  divide,
  floor_divide,
  modulo,
  power,
  index
};
constexpr std::string_view kOperators[] = {"<",      "<=", ">", ">=", "==", "!=", "in",
                                           "not in", "|",  "^", "&",  "<<", ">>", "+",
                                           "-",      "*",  "/", "//", "%",  "**", "[]"};

Value operate(Operation op, const Value& left, const Value& right, Steps& steps);

// A built-in function, or one of the module math.
struct Function {
  std::string_view name;
  size_t least;  // Arguments.
  size_t most;
  Value (*call)(const List& arguments, Steps& steps);
};
std::span<const Function> all_functions();

}  // namespace hone::custom
