#include "kernels/custom/templates.h"

#include <algorithm>

namespace hone::custom {
namespace {

bool is_name_letter(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_';
}

// Gives names, numbers and single marks, and passes over comments and strings.
std::vector<std::string_view> tokens_of(std::string_view text) {
  std::vector<std::string_view> tokens;
  while (!text.empty()) {
    const auto until = [&](std::string_view end, size_t from) {
      return std::min(text.find(end, from), text.size()) + end.size();
    };
    size_t length = 1;
    if (text.starts_with("//")) {
      length = until("\n", 2);
    } else if (text.starts_with("/*")) {
      length = until("*/", 2);
    } else if (text[0] == '"') {
      while (length < text.size() && text[length] != '"' && text[length] != '\n')
        length += text[length] == '\\' ? 2 : 1;
      ++length;
    } else if (std::isspace(static_cast<unsigned char>(text[0])) == 0) {
      if (is_name_letter(text[0]))
        length = std::ranges::find_if_not(text, is_name_letter) - text.begin();
      tokens.push_back(text.substr(0, length));
    }
    text.remove_prefix(std::min(length, text.size()));
  }
  return tokens;
}

// `tokens` start behind "template <". A parameter's name is what ends it, or comes before its
// default.
void add_parameters(std::span<const std::string_view> tokens, std::set<std::string_view>& names) {
  int depth = 0;
  bool is_default = false;
  for (size_t i = 0; i < tokens.size() && depth >= 0; ++i) {
    const std::string_view token = tokens[i];
    if (depth == 0 && (token == "," || token == ">" || token == "=")) {
      if (i > 0 && !is_default) names.insert(tokens[i - 1]);
      is_default = token == "=";
    }
    if (token == "{" || token == ";") return;
    depth += token == "<" || token == "(" ? 1 : token == ">" || token == ")" ? -1 : 0;
  }
}

}  // namespace

std::set<std::string> template_parameters(const Definition& definition) {
  if (definition.template_arguments.empty()) return {};
  const std::vector<std::string_view> tokens = tokens_of(definition.source);
  std::set<std::string_view> declared;
  for (size_t i = 0; i + 1 < tokens.size(); ++i) {
    if (tokens[i] == "template" && tokens[i + 1] == "<")
      add_parameters(std::span(tokens).subspan(i + 2), declared);
  }
  std::set<std::string> names;
  for (const std::string_view token : tokens_of(definition.template_arguments)) {
    if (declared.contains(token)) names.emplace(token);
  }
  return names;
}

}  // namespace hone::custom
