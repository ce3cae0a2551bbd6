// A user's own kernel: a T1 document that holds its source and its data, and so names no file. See
// docs/custom.md.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "schema/config.h"
#include "schema/custom/expression.h"
#include "schema/tensor.h"

namespace hone::custom {

constexpr size_t kMostDefinitionBytes = 15 << 20;  // So that it fits in a request.
constexpr int64_t kAlignment = 16;                 // A kernel may assume this of its arrays.

struct Parameter {
  std::string name;
  List values;                    // Distinct, of one type, and ascending if they are numbers.
  std::vector<KnobValue> labels;  // This is what each is called in a Config.
  size_t default_rank = 0;
};

struct NumberType {
  enum class Kind { signed_integer, unsigned_integer, real };
  Kind kind = Kind::real;
  int64_t bytes = 4;
};

enum class FillType { constant, random, generator, data };
constexpr auto names_of(FillType) { return words("Constant", "Random", "Generator", "BinaryRaw"); }

struct Fill {
  FillType type = FillType::constant;
  Value value;  // The constant, or the most that a random number can be.
  uint64_t seed = 0;
  std::optional<Expression> generator;  // It is a function of ProblemSize and the position i.
  std::string data;
};

enum class Comparison { sum, absolute, relative };
constexpr auto names_of(Comparison) {
  return words("AbsoluteDifference", "SideBySideComparison", "SideBySideRelativeComparison");
}

struct Expected {
  std::optional<Fill> fill;  // It is empty if the trusted config gives the values.
  Comparison comparison = Comparison::absolute;
  std::optional<double> threshold;
};

enum class Memory { scalar, vector, local, symbol };
constexpr auto names_of(Memory) { return words("Scalar", "Vector", "Local", "Symbol"); }

enum class Access { read, write, update };
constexpr auto names_of(Access) { return words("ReadOnly", "WriteOnly", "ReadWrite"); }

struct Argument {
  std::string name;
  Memory memory = Memory::vector;
  Access access = Access::read;
  Role role = Role::input;
  NumberType type;
  int64_t lanes = 1;  // Numbers in one element, as 4 in a float4.
  int64_t count = 1;  // This counts numbers.
  Fill fill;
  std::optional<Expression> local_size;  // In elements, for each config.
  bool fills_symbol = false;             // A CUDA variable of the same name gets a copy.
  // It is compared with what the trusted config leaves in it.
  bool is_compared = false;
  std::optional<Expected> expected;

  bool is_array() const { return memory == Memory::vector || memory == Memory::symbol; }
  int64_t bytes() const { return count * type.bytes; }
};

// One axis of a launch.
struct Extent {
  Expression threads;  // In a group.
  Expression size;     // Which, over the product of the divisors and rounded up, gives the groups.
  std::vector<Expression> divisors;
};

// Expressions that depend on the config have ProblemSize as their first variable, and then each
// knob.
struct Definition {
  std::string text;  // Canonical JSON.
  std::string id;    // Its digest.
  Value problem_size;
  std::vector<Parameter> knobs;
  std::vector<Expression> conditions;
  std::optional<Config> trusted;  // Only the knobs that it names.

  std::string entry;
  std::string template_arguments;  // They have their angle brackets. A plain function has none.
  std::string source;
  std::vector<std::string> macros;  // "NAME VALUE", from the options -D.
  std::vector<std::string> options;
  std::vector<Argument> arguments;
  std::vector<Extent> extents;  // None on a CPU.
  std::optional<Expression> shared_bytes;
  int64_t run_seconds = 0;  // One run may take so long, beyond what every kernel gets.
};

// The workload that `text` defines. Errors are bad input, and name the place.
Workload define_kernel(std::string_view text);

// Gives the same custom kernel for another ProblemSize, with its definition if it has one.
Workload at_size(const Workload& workload, const Shape& size);

// The workload must be a custom one. Throws `not_found` if only its name is known.
const Definition& definition_of(const Workload& workload);

// The number or the word that a knob's label stands for.
Value value_of(const KnobValue& label);

// The type of an argument whose "Type" is `name`, and its lanes. Empty for one that T1 lacks.
std::optional<std::pair<NumberType, int64_t>> type_named(std::string_view name);

// Gives NumPy's name for it, such as float32.
std::string name_of(const NumberType& type);

// The little-endian bytes of the type's nearest value. Rejects what the type cannot hold.
uint64_t bits_of(const NumberType& type, const Value& number);
long double number_in(const NumberType& type, uint64_t bits);

}  // namespace hone::custom
