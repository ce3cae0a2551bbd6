// Pooling, in windows and over whole images.
#include <algorithm>

#include "graph/ops/rules.h"
#include "graph/ops/taps.h"
#include "graph/ops/windows.h"
#include "schema/ops/max_pool.h"

namespace hone::graph {
namespace {

constexpr const char* kPoolAttributes = "auto_pad ceil_mode dilations kernel_shape pads strides ";

// With `ceil_mode` a last window may hang over the end, as long as it starts before the pad there.
int64_t pooled_size(const Axis& axis, const Site& site) {
  const int64_t room = axis.in + axis.pad_before + axis.pad_after - axis.reach();
  const bool rounds_up = site.node.integer("ceil_mode", 0) != 0;
  if (room <= (rounds_up ? -axis.stride : -1))
    reject("its output for an input of {} is empty", shape_text(site[0]->shape));
  if (!rounds_up) return room / axis.stride + 1;
  const int64_t last = (room + axis.stride - 1) / axis.stride;
  return last * axis.stride < axis.in + axis.pad_before ? last + 1 : last;
}

Axes pool_axes(const Site& site) {
  return window_axes(site.node, site[0]->shape,
                     site.node.integers("kernel_shape").value_or(Shape{}));
}

Outputs max_pool(const Site& site) {
  const Term x = site[0];
  MaxPool pool{.axes = pool_axes(site), .layout = Layout::nchw};
  Shape shape = {pool.n = x->shape[0], pool.c = x->shape[1]};
  for (Axis& axis : pool.axes) {
    const int64_t size = shape.emplace_back(pooled_size(axis, site));
    // The windows that ceil_mode adds are those of a wider pad.
    if (size != axis.windows())
      axis.pad_after =
          std::max<int64_t>(0, (size - 1) * axis.stride + axis.reach() - axis.in - axis.pad_before);
  }
  const Element element = element_of(x->type).value_or(Element::s32);
  const Term indices = site.terms.opaque(Type::s64, shape, "Hone does not give a pool's indices");
  if ((!is_float(element) && !is_eight_bit(element)) || pool.axes.size() > 3) {
    const std::string reason =
        fmt::format("Hone has no pool of {} on {} axes", type_text(x->type), pool.axes.size());
    return std::vector{site.terms.opaque(x->type, shape, reason), indices};
  }
  const Workload workload{.attributes = pool, .dtype = {element, element}, .out = element};
  return std::vector{kernel(workload, {{Role::input, x}}, shape), indices};
}

// Windows that lie side by side are an axis of their own, which one pass reduces.
std::optional<Term> tiled_sums(Term x, const Axes& axes, const Site& site, bool averages) {
  Shape tiled = {x->shape[0], x->shape[1]};
  Shape shape = tiled;
  Shape reduced;
  for (const Axis& axis : axes) {
    const int64_t size = shape.emplace_back(pooled_size(axis, site));
    if ((size > 1 && axis.stride != axis.filter) || axis.dilation > 1 || axis.pad_before > 0 ||
        size * axis.filter > axis.in)
      return std::nullopt;
    x = slice(x, shape.size() - 1, 0, size * axis.filter);
    tiled.insert(tiled.end(), {size, axis.filter});
    reduced.push_back(std::ssize(tiled) - 1);
  }
  x = reshape(x, tiled);
  return reshape(averages ? mean(x, reduced) : reduce(Function::sum, x, reduced), shape);
}

Term window_sums(Term x, const Site& site, bool averages) {
  const Axes axes = pool_axes(site);
  if (const std::optional<Term> sums = tiled_sums(x, axes, site, averages)) return *sums;
  const bool counts_pad = site.node.integer("count_include_pad", 0) != 0;
  for (size_t i = 0; i < axes.size(); ++i) {
    const Axis axis = axes[i];
    x = weighted_along(x, i + 2, pooled_size(axis, site), axis.filter, [=](int64_t window) {
      std::vector<Tap> taps;
      double count = 0;
      for (int64_t tap = 0; tap < axis.filter; ++tap) {
        const int64_t at = window * axis.stride + tap * axis.dilation - axis.pad_before;
        const bool is_inside = at >= 0 && at < axis.in;
        if (is_inside) taps.push_back({at, 1});
        count += is_inside || (counts_pad && at < axis.in + axis.pad_after) ? 1 : 0;
      }
      for (Tap& tap : taps) tap.weight /= averages ? count : 1;
      return taps;
    });
  }
  return x;
}

Term lp_pool(const Site& site, const std::function<Term(Term)>& sums) {
  const auto order = static_cast<double>(site.node.integer("p", 2));
  const Term x = site[0];
  if (order == 2) return apply(Function::sqrt, sums(x * x));
  return apply(Function::pow, sums(apply(Function::pow, apply(Function::abs, x), order)),
               1 / order);
}

Shape image_axes(const Site& site) { return counting(2, site[0]->rank()); }

}  // namespace

Rules pool_rules() {
  const std::string usual = kPoolAttributes;
  return {{"MaxPool", usual + "storage_order", max_pool},
          {"AveragePool", usual + "count_include_pad",
           in_float32([](const Site& s) { return window_sums(s[0], s, true); })},
          {"LpPool", usual + "p", in_float32([](const Site& s) {
             return lp_pool(s, [&](Term powers) { return window_sums(powers, s, false); });
           })},
          {"GlobalAveragePool", "",
           in_float32([](const Site& s) { return mean(s[0], image_axes(s)); })},
          {"GlobalMaxPool", "",
           [](const Site& s) { return reduce(Function::largest, s[0], image_axes(s)); }},
          {"GlobalLpPool", "p", in_float32([](const Site& s) {
             return lp_pool(
                 s, [&](Term powers) { return reduce(Function::sum, powers, image_axes(s)); });
           })}};
}

}  // namespace hone::graph
