// An expression's text as a tree.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "schema/custom/value.h"

namespace hone::custom {

struct Node {
  enum class Kind {
    constant,
    variable,
    loop_variable,  // This is what a variable becomes when a loop binds it.
    list,
    call,
    operation,   // Two parts and an operator.
    comparison,  // A chain, with an operator between each two parts.
    negation,
    conjunction,
    disjunction,
    choice,         // The test, then what it gives if true, and if false.
    comprehension,  // Its part is a loop. In it, each value of an innermost part is an item.
    loop,           // Binds `name` to each item of the first part, for the second.
    filter,         // The second part counts if the first is true.
  };

  Kind kind = Kind::constant;
  size_t column = 0;  // It counts from 0.
  std::vector<Node> parts;
  Value value;
  std::string name;
  std::vector<Operation> operators;
  size_t slot = 0;  // A variable or a function has one, once the names are resolved.
  int depth = 0;
  std::optional<bool> ends_at;  // A generator in any() or all() ends at an item of this truth.
};

// The tree is shallow enough to walk by recursion. After an error, `column` is where it lies.
Node parse_tree(std::string_view text, size_t& column);

}  // namespace hone::custom
