// The lines of a list in which '#' starts a comment.
#pragma once

#include <string>
#include <vector>

#include "base/text.h"

namespace hone {

struct Line {
  size_t number;
  std::string text;  // It has lost its comment.
};

inline std::vector<Line> filled_lines(std::string_view text) {
  std::vector<Line> lines;
  size_t number = 0;
  for (const std::string& line : split(text, '\n')) {
    ++number;
    const std::string_view content = trim(std::string_view(line).substr(0, line.find('#')));
    if (!content.empty()) lines.push_back({number, std::string(content)});
  }
  return lines;
}

}  // namespace hone
