// The name of a workload's operand, or of one of a Program's own buffers. An operator may make up
// any that it needs; those below are the ones that several places must spell alike.
#pragma once

#include <array>
#include <compare>
#include <string>
#include <string_view>

namespace hone {

class Role {
 public:
  static constexpr size_t kMostLetters = 15;

  // The word has at most kMostLetters letters. parse_role() checks one that comes from outside.
  constexpr explicit Role(std::string_view word) {
    for (size_t i = 0; i < word.size(); ++i) letters_.at(i) = word[i];
  }

  // The text lives as long as this object.
  const char* c_str() const { return letters_.data(); }

  auto operator<=>(const Role&) const = default;

  static const Role input, weights, bias, residual, output;
  static const Role factors, indices;
  static const Role query, key, value, mask;
  // These belong to a Program, and to no workload. The last has an int64 for each range.
  static const Role packed, workspace, sizes;
  // Scales and zero points have the names of ONNX's QLinearConv.
  static const Role x_scale, x_zero_point, w_scale, w_zero_point, y_scale, y_zero_point, add_scale,
      add_zero_point;
  // Ranges have the names of MXNet's fully connected layer.
  static const Role min_weight, max_weight, min_bias, max_bias, min_data, max_data, min_output,
      max_output;

 private:
  std::array<char, kMostLetters + 1> letters_{};
};

inline constexpr Role Role::input("input");
inline constexpr Role Role::weights("weights");
inline constexpr Role Role::bias("bias");
inline constexpr Role Role::residual("residual");
inline constexpr Role Role::output("output");
inline constexpr Role Role::factors("factors");
inline constexpr Role Role::indices("indices");
inline constexpr Role Role::query("query");
inline constexpr Role Role::key("key");
inline constexpr Role Role::value("value");
inline constexpr Role Role::mask("mask");
inline constexpr Role Role::sizes("sizes");
inline constexpr Role Role::packed("packed");
inline constexpr Role Role::workspace("workspace");
inline constexpr Role Role::x_scale("x_scale");
inline constexpr Role Role::x_zero_point("x_zero_point");
inline constexpr Role Role::w_scale("w_scale");
inline constexpr Role Role::w_zero_point("w_zero_point");
inline constexpr Role Role::y_scale("y_scale");
inline constexpr Role Role::y_zero_point("y_zero_point");
inline constexpr Role Role::add_scale("add_scale");
inline constexpr Role Role::add_zero_point("add_zero_point");
inline constexpr Role Role::min_weight("min_weight");
inline constexpr Role Role::max_weight("max_weight");
inline constexpr Role Role::min_bias("min_bias");
inline constexpr Role Role::max_bias("max_bias");
inline constexpr Role Role::min_data("min_data");
inline constexpr Role Role::max_data("max_data");
inline constexpr Role Role::min_output("min_output");
inline constexpr Role Role::max_output("max_output");

inline std::string name(Role role) { return role.c_str(); }
Role parse_role(std::string_view word);

inline bool is_of_program(Role role) {
  return role == Role::packed || role == Role::workspace || role == Role::sizes;
}

// Tells whether the role is that of a scale, a zero point or an end of a range.
bool is_quantisation(Role role);

// Each argument of a custom kernel has a role of its own, such as "read3" or "written3".
constexpr size_t kMostArguments = 32;
Role argument_role(size_t position, bool is_written);
bool is_argument(Role role);
size_t position_of(Role argument);

}  // namespace hone
