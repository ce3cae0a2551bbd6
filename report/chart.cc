#include "report/chart.h"

#include <algorithm>
#include <cmath>

namespace hone {
namespace {

constexpr double kWidth = 560;
constexpr double kHeight = 290;
constexpr double kLeft = 64;
constexpr double kRight = kWidth - 20;
constexpr double kTop = 10;
constexpr double kBottom = kHeight - 42;

// A Scale maps values to pixels, between round ends.
class Scale {
 public:
  Scale(const Chart::Axis& axis, double from, double to)
      : is_logarithmic_(axis.is_logarithmic), is_count_(axis.is_count), from_(from), to_(to) {}

  bool can_show(double value) const { return std::abs(place(value)) < 1e15; }
  void include(double value) {
    low_ = std::min(low_, place(value));
    high_ = std::max(high_, place(value));
  }

  // Widens the range to its outermost ticks, and returns them all.
  std::vector<double> settle() {
    // A narrower range would make noise look like a step.
    const double least_share = is_logarithmic_ ? 1e-3 : 0.05;
    if (high_ - low_ < least_share * std::max(1.0, std::abs(high_))) {
      const double margin = 0.1 * (is_logarithmic_ ? 1 : std::max(1.0, std::abs(high_)));
      low_ -= low_ == 0 && !is_logarithmic_ ? 0 : margin;
      high_ += margin;
    }
    std::vector<double> ticks = is_logarithmic_ ? logarithmic_ticks() : even_ticks();
    low_ = place(ticks.front());
    high_ = place(ticks.back());
    return ticks;
  }

  double pixel(double value) const {
    return from_ + (to_ - from_) * (place(value) - low_) / (high_ - low_);
  }

 private:
  double place(double value) const { return is_logarithmic_ ? std::log10(value) : value; }

  static std::vector<double> multiples(double low, double high, double step) {
    std::vector<double> ticks;
    for (int64_t i = std::llround(std::floor(low / step)); ticks.empty() || ticks.back() < high;
         ++i)
      ticks.push_back(static_cast<double>(i) * step);
    return ticks;
  }

  std::vector<double> even_ticks() const {
    const double rough = (high_ - low_) / 6;
    const double power = std::pow(10, std::floor(std::log10(rough)));
    const double digit = rough <= 2 * power ? 2 : rough <= 5 * power ? 5 : 10;
    return multiples(low_, high_, std::max(digit * power, is_count_ ? 1.0 : 0.0));
  }

  std::vector<double> logarithmic_ticks() const {
    const bool is_narrow = high_ - low_ < 2;
    std::vector<double> ticks;
    for (const double decade : multiples(low_, high_, std::ceil((high_ - low_) / 6))) {
      for (const double digit : is_narrow ? std::vector{1.0, 2.0, 5.0} : std::vector{1.0}) {
        const double tick = digit * std::pow(10, decade);
        if (place(tick) <= low_) ticks.clear();
        if (ticks.empty() || place(ticks.back()) < high_) ticks.push_back(tick);
      }
    }
    return ticks;
  }

  bool is_logarithmic_;
  bool is_count_;
  double from_;
  double to_;
  double low_ = HUGE_VAL;
  double high_ = -HUGE_VAL;
};

Html frame(const Chart& chart, Scale& across, Scale& up) {
  Html marks;
  for (const double tick : across.settle()) {
    marks += Html(
        R"(<line x1="{0:.1f}" x2="{0:.1f}" y1="{1}" y2="{2}"/><text x="{0:.1f}" y="{3}" text-anchor="middle">{4:g}</text>)",
        across.pixel(tick), kTop, kBottom, kBottom + 16, tick);
  }
  for (const double tick : up.settle()) {
    marks += Html(
        R"(<line y1="{0:.1f}" y2="{0:.1f}" x1="{1}" x2="{2}"/><text y="{0:.1f}" dy="4" x="{3}" text-anchor="end">{4:g}</text>)",
        up.pixel(tick), kLeft, kRight, kLeft - 6, tick);
  }
  marks += Html(R"(<text x="{}" y="{}" text-anchor="middle">{}</text>)", (kLeft + kRight) / 2,
                kHeight - 6, chart.x.title);
  marks +=
      Html(R"svg(<text transform="rotate(-90)" x="{}" y="12" text-anchor="middle">{}</text>)svg",
           -(kTop + kBottom) / 2, chart.y.title);
  return marks;
}

Html drawn(const Chart::Series& series, const Scale& across, const Scale& up) {
  const auto dot = [&](const Chart::Point& point) {
    return Html(R"(<circle cx="{:.1f}" cy="{:.1f}" r="{}"><title>{}</title></circle>)",
                across.pixel(point.x), up.pixel(point.y), series.radius, point.hint);
  };
  Html marks;
  for (const Chart::Point& point : series.points) {
    marks += series.is_line ? Html("{:.1f},{:.1f} ", across.pixel(point.x), up.pixel(point.y))
                            : dot(point);
  }
  if (series.is_line) marks = Html(R"(<polyline points="{}"/>)", marks);
  if (series.mark) marks += dot(*series.mark);
  return marks;
}

}  // namespace

Html Chart::html() const {
  Scale across(x, kLeft, kRight);
  Scale up(y, kBottom, kTop);
  std::vector<Series> shown = series;
  const auto is_hidden = [&](const Point& point) {
    return !across.can_show(point.x) || !up.can_show(point.y);
  };
  const auto include = [&](const Point& point) {
    across.include(point.x);
    up.include(point.y);
  };
  for (Series& each : shown) {
    std::erase_if(each.points, is_hidden);
    std::ranges::for_each(each.points, include);
    if (each.mark && is_hidden(*each.mark)) each.mark.reset();
    if (each.mark) include(*each.mark);
  }
  std::erase_if(shown, [](const Series& each) { return each.points.empty(); });
  if (shown.empty()) return {};
  Html marks = frame(*this, across, up);
  Html keys;
  for (size_t i = 0; i < shown.size(); ++i) {
    marks += Html(R"(<g class="c{}">{}</g>)", i % kColours, drawn(shown[i], across, up));
    keys += Html(R"(<span class="key"><span class="c{}">&#9679;</span> {}</span>)", i % kColours,
                 shown[i].name);
  }
  return Html(
      R"(<figure><b>{0}</b><svg viewBox="0 0 {1} {2}" role="img" aria-label="{0}">{3}</svg><figcaption>{4}<br>{5}</figcaption></figure>)",
      title, kWidth, kHeight, marks, keys, note);
}

}  // namespace hone
