// Resize and Upsample, an axis at a time.
#include <algorithm>
#include <cmath>

#include "graph/ops/rules.h"
#include "graph/ops/taps.h"

namespace hone::graph {
namespace {

enum class Mode { nearest, linear, cubic };
constexpr auto names_of(Mode) { return words("nearest", "linear", "cubic"); }

enum class Grid { half_pixel, symmetric, pytorch, align_corners, asymmetric, shifted, cropped };
constexpr auto names_of(Grid) {
  return words("half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
               "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize");
}

enum class Rounding { prefer_floor, prefer_ceil, floor, ceil };
constexpr auto names_of(Rounding) {
  return words("round_prefer_floor", "round_prefer_ceil", "floor", "ceil");
}

// A longer axis is not searched for a shortcut.
constexpr int64_t kLongestExamined = 1 << 16;

// Says how one axis is resized.
struct Stretch {
  // Gives the place in the input that a place of the result stands for.
  double source(int64_t place) const {
    const auto x = static_cast<double>(place);
    const auto last = static_cast<double>(in - 1);
    const auto steps = static_cast<double>(out - 1);
    const double centred = (x + 0.5) / scale - 0.5;
    switch (grid) {
      case Grid::half_pixel: return centred;
      case Grid::symmetric: return centred + (last + 1 - (steps + 1) / scale) / 2;
      case Grid::pytorch: return out > 1 ? centred : 0;
      case Grid::align_corners: return out > 1 ? x * last / steps : 0;
      case Grid::asymmetric: return x / scale;
      case Grid::shifted: return centred + 0.5;
      case Grid::cropped: break;
    }
    return out > 1 ? start * last + x * (end - start) * last / steps : (start + end) / 2 * last;
  }

  // A scale is a float32, so a place that lies this close to a tie is meant to be on it.
  int64_t nearest(int64_t place) const {
    double x = source(place);
    const double tie = std::round(2 * x) / 2;
    if (std::abs(x - tie) <= 0x1p-23 * (std::abs(x) + 1)) x = tie;
    const double whole = rounding == Rounding::floor         ? std::floor(x)
                         : rounding == Rounding::ceil        ? std::ceil(x)
                         : rounding == Rounding::prefer_ceil ? std::floor(x + 0.5)
                                                             : std::ceil(x - 0.5);
    return std::clamp<int64_t>(to_integer(whole), 0, in - 1);
  }

  double filter(double distance) const {
    if (mode == Mode::linear) return std::max(0.0, 1 - distance);
    if (distance <= 1) return ((cubic + 2) * distance - (cubic + 3)) * distance * distance + 1;
    return distance < 2 ? cubic * (((distance - 5) * distance + 8) * distance - 4) : 0;
  }

  // Against aliasing, the filter widens as the axis shrinks.
  double sharpness() const { return antialiases ? std::min(scale, 1.0) : 1; }
  int64_t reach() const {
    return moderate_integer(std::ceil((mode == Mode::linear ? 1 : 2) / sharpness()));
  }

  std::vector<Tap> taps(int64_t place) const {
    const double x = source(place);
    const int64_t below = moderate_integer(std::floor(x));
    std::vector<Tap> all;
    double total = 0;
    for (int64_t at = below + 1 - reach(); at <= below + reach(); ++at) {
      if (excludes_outside && (at < 0 || at >= in)) continue;
      total +=
          all.emplace_back(Tap{at, filter(std::abs(x - static_cast<double>(at)) * sharpness())})
              .weight;
    }
    for (Tap& tap : all) tap.weight /= total != 0 ? total : 1;
    return all;
  }

  Mode mode = Mode::nearest;
  Grid grid = Grid::half_pixel;
  Rounding rounding = Rounding::prefer_floor;
  double cubic = -0.75;
  bool antialiases = false;
  bool excludes_outside = false;
  int64_t in = 1;
  int64_t out = 1;
  double scale = 1;
  double start = 0;
  double end = 1;
};

Stretch usual_stretch(const Node& node) {
  const std::string mode = node.text("mode", "nearest");
  const bool is_old = node.op == "Upsample" || node.opset < 11;
  return {parse_enum<Mode>("its mode", mode == "bilinear" ? "linear" : mode),
          parse_enum<Grid>(
              "its coordinate_transformation_mode",
              node.text("coordinate_transformation_mode", is_old ? "asymmetric" : "half_pixel")),
          parse_enum<Rounding>("its nearest_mode",
                               node.text("nearest_mode", is_old ? "floor" : "round_prefer_floor")),
          node.real("cubic_coeff_a", -0.75),
          node.integer("antialias", 0) != 0,
          node.integer("exclude_outside", 0) != 0};
}

void fit_to_sizes(const Node& node, const Values& sizes, const std::vector<Stretch*>& chosen) {
  const std::string policy = node.text("keep_aspect_ratio_policy", "stretch");
  if (policy != "stretch" && policy != "not_larger" && policy != "not_smaller")
    reject("its keep_aspect_ratio_policy is '{}'", printable(policy));
  Values scales(chosen.size());
  for (size_t i = 0; i < scales.size(); ++i)
    scales[i] = sizes[i] / static_cast<double>(chosen[i]->in);
  for (size_t i = 0; i < scales.size(); ++i) {
    Stretch& stretch = *chosen[i];
    stretch.scale = policy == "stretch"      ? scales[i]
                    : policy == "not_larger" ? std::ranges::min(scales)
                                             : std::ranges::max(scales);
    stretch.out =
        moderate_integer(std::floor(stretch.scale * static_cast<double>(stretch.in) + 0.5));
  }
}

std::vector<Stretch> stretches_of(const Site& site) {
  const Node& node = site.node;
  const Shape& shape = site[0]->shape;
  std::vector<Stretch> all(shape.size(), usual_stretch(node));
  for (size_t axis = 0; axis < shape.size(); ++axis) all[axis].in = all[axis].out = shape[axis];
  std::vector<Stretch*> chosen;
  for (const int64_t axis : node.integers("axes").value_or(counting(0, site[0]->rank())))
    chosen.push_back(&all[axis_among(axis, site[0]->rank())]);
  const Values scales =
      node.reals("scales", node.op == "Upsample" || node.opset < 11 ? 1 : 2).value_or(Values{});
  const Values sizes = node.reals("sizes", 3).value_or(Values{});
  if ((sizes.empty() ? scales : sizes).size() != chosen.size() || site[0]->elements() == 0)
    reject("its scales or sizes do not fit its input");
  if (!sizes.empty()) fit_to_sizes(node, sizes, chosen);
  for (size_t i = 0; i < chosen.size(); ++i) {
    Stretch& stretch = *chosen[i];
    if (stretch.grid == Grid::cropped) {
      const Values region = node.reals("roi", 1).value_or(Values{});
      stretch.start = region.at(i);
      stretch.end = region.at(chosen.size() + i);
    }
    if (sizes.empty()) {
      stretch.scale = scales[i];
      // The product is rounded to float32 as in other runtimes, or 10 times 0.7 would give 6.
      stretch.out = moderate_integer(
          std::floor(static_cast<float>(scales[i] * static_cast<double>(stretch.in))));
    }
    if (!(stretch.scale > 0) || stretch.out < 1) reject("its output is empty");
  }
  return all;
}

// Repeating each element a whole number of times needs no table.
Term nearest_along(Term x, size_t axis, const Stretch& stretch) {
  const int64_t factor = stretch.out / stretch.in;
  bool repeats = factor * stretch.in == stretch.out && stretch.out <= kLongestExamined;
  for (int64_t i = 0; repeats && i < stretch.out; ++i) repeats = stretch.nearest(i) == i / factor;
  if (!repeats)
    return pick(x, axis, stretch.out, [stretch](int64_t i) { return stretch.nearest(i); });
  Shape shape = x->shape;
  shape.insert(shape.begin() + static_cast<int64_t>(axis) + 1, 1);
  const Term spread = reshape(x, shape);
  shape[axis + 1] = factor;
  Shape result = x->shape;
  result[axis] = stretch.out;
  return reshape(broadcast(spread, shape), result);
}

Term extrapolated(Term x, size_t axis, const Stretch& stretch, double fill) {
  const Term is_inside = x->terms->constant(Type::boolean, {stretch.out}, [stretch] {
    Values values(stretch.out);
    for (int64_t i = 0; i < stretch.out; ++i)
      values[i] = stretch.source(i) >= 0 && stretch.source(i) <= static_cast<double>(stretch.in - 1)
                      ? 1
                      : 0;
    return values;
  });
  return where(along_axis(is_inside, axis, x->rank()), x, like(x, fill));
}

Term resize(const Site& site) {
  const std::vector<Stretch> stretches = stretches_of(site);
  const bool blends = usual_stretch(site.node).mode != Mode::nearest;
  const Type type = site[0]->type;
  Term x = blends ? widened(site[0]) : site[0];
  if (blends && !is_real(type)) {
    Shape shape(stretches.size());
    std::ranges::transform(stretches, shape.begin(), &Stretch::out);
    return site.terms.opaque(type, shape,
                             "runtimes differ on how interpolated integers are rounded");
  }
  for (size_t axis = stretches.size(); axis-- > 0;) {
    const Stretch& stretch = stretches[axis];
    if (stretch.scale == 1 && stretch.start == 0 && stretch.end == 1) continue;
    x = blends ? weighted_along(x, axis, stretch.out, 2 * stretch.reach(),
                                [stretch](int64_t i) { return stretch.taps(i); })
               : nearest_along(x, axis, stretch);
  }
  for (size_t axis = 0; axis < stretches.size(); ++axis) {
    const Stretch& stretch = stretches[axis];
    if (std::min(stretch.start, stretch.end) < 0 || std::max(stretch.start, stretch.end) > 1)
      x = extrapolated(x, axis, stretch, site.node.real("extrapolation_value", 0));
  }
  return cast(x, type);
}

}  // namespace

Rules resize_rules() {
  return {{"Resize",
           "antialias axes coordinate_transformation_mode cubic_coeff_a exclude_outside "
           "extrapolation_value keep_aspect_ratio_policy mode nearest_mode",
           resize},
          {"Upsample", "mode scales", resize}};
}

}  // namespace hone::graph
