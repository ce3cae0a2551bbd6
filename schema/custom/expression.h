// An expression in the subset of Python that T1 files use. docs/custom.md lists it. It can name
// nothing but its variables and a few functions, and its time and memory are bounded.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "schema/custom/value.h"

namespace hone::custom {

struct Node;

// Immutable, and so thread-safe. Errors are bad input, and name the place and the column.
class Expression {
 public:
  static constexpr int64_t kMostSteps = 1'000'000;

  Expression(std::string text, std::string place, const std::vector<std::string>& variables);

  const std::string& text() const { return text_; }
  const std::string& place() const { return place_; }
  // The positions of the variables that it names, ascending.
  const std::vector<size_t>& reads() const { return reads_; }

  // `variables` has a value at each of those.
  Value evaluate(std::span<const Value> variables, Steps& steps) const;
  Value evaluate(std::span<const Value> variables) const {
    Steps steps(kMostSteps);
    return evaluate(variables, steps);
  }
  // Rounded towards zero. Rejects a result outside these bounds.
  int64_t integer(std::span<const Value> variables, int64_t least, int64_t most) const;

 private:
  std::string located(size_t column, const char* cause) const;

  std::string text_;
  std::string place_;
  std::vector<size_t> reads_;
  std::shared_ptr<const Node> root_;
};

}  // namespace hone::custom
