// Charts as inline SVG.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "report/html.h"

namespace hone {

struct Chart {
  static constexpr size_t kColours = 6;

  struct Axis {
    std::string title;
    bool is_logarithmic = false;
    bool is_count = false;  // Its ticks are whole numbers.
  };
  struct Point {
    double x = 0;
    double y = 0;
    std::string hint;  // Shown under the pointer.
  };
  struct Series {
    std::string name;
    bool is_line = false;
    std::vector<Point> points;
    double radius = 3;
    std::optional<Point> mark;  // A line may have this one dot beside it.
  };

  // Leaves out the points that an axis cannot show. Empty if that is all of them.
  Html html() const;

  std::string title;
  Axis x;
  Axis y;
  std::vector<Series> series;
  std::string note;
};

}  // namespace hone
