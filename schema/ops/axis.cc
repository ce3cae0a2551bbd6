#include "schema/ops/axis.h"

#include <algorithm>

#include "base/numbers.h"
#include "schema/workload_rules.h"

namespace hone {
namespace {

// Gives one piece for each axis. A single piece covers all.
std::vector<std::string> per_axis(const Fields& fields, const std::string& key, size_t rank,
                                  const char* fallback = nullptr) {
  std::vector<std::string> pieces = split(fields.text(key, fallback), 'x');
  if (pieces.size() == 1) pieces.resize(rank, std::string(pieces[0]));
  if (pieces.size() != rank) {
    reject("{}={} has {} sizes, but in={} has {}", key, printable(fields.text(key)), pieces.size(),
           fields.text("in"), rank);
  }
  return pieces;
}

void parse_pad(const Fields& fields, Axes& axes) {
  const std::string pad = fields.text("pad", "valid");
  if (pad == "valid" || pad == "same") return;
  const std::vector<std::string> pieces = per_axis(fields, "pad", axes.size());
  for (size_t i = 0; i < pieces.size(); ++i) {
    const std::vector<std::string> sides = split(pieces[i], ':');
    if (sides.size() > 2) reject("pad={} has more than before:after on an axis", printable(pad));
    axes[i].pad_before = fields.number_in("pad", sides.front());
    axes[i].pad_after = fields.number_in("pad", sides.back());
  }
}

std::vector<std::string> each_axis(const Axes& axes, int64_t Axis::*member) {
  std::vector<std::string> pieces;
  for (const Axis& axis : axes) pieces.push_back(std::to_string(axis.*member));
  return pieces;
}

std::string shortest(const std::vector<std::string>& pieces) {
  const bool uniform = std::equal(pieces.begin() + 1, pieces.end(), pieces.begin());
  return uniform ? pieces[0] : join(pieces, "x");
}

std::string pad_text(const Axes& axes) {
  std::vector<std::string> pieces = each_axis(axes, &Axis::pad_before);
  const std::vector<std::string> after = each_axis(axes, &Axis::pad_after);
  if (pieces == after) return shortest(pieces);
  for (size_t i = 0; i < pieces.size(); ++i) pieces[i] += ":" + after[i];
  return join(pieces, "x");
}

}  // namespace

int64_t Axis::windows() const {
  const int64_t room = in + pad_before + pad_after - reach();
  return room < 0 ? 0 : room / stride + 1;
}

int64_t product_of(const Axes& axes, int64_t Axis::*member) {
  int64_t product = 1;
  for (const Axis& axis : axes) product *= axis.*member;
  return product;
}

Axes in_three_dimensions(Axes axes) {
  axes.insert(axes.begin(), 3 - axes.size(), Axis{});
  return axes;
}

Axes parse_axes(const Fields& fields) {
  const size_t rank = split(fields.text("in"), 'x').size();
  if (rank > 3) reject("in has {} sizes, but takes one to three", rank);
  Axes axes(rank);
  const auto read = [&](const std::string& key, int64_t Axis::*member, const char* fallback) {
    const std::vector<std::string> pieces = per_axis(fields, key, rank, fallback);
    for (size_t i = 0; i < rank; ++i) axes[i].*member = fields.number_in(key, pieces[i]);
  };
  read("in", &Axis::in, nullptr);
  read("filter", &Axis::filter, nullptr);
  read("stride", &Axis::stride, "1");
  read("dilation", &Axis::dilation, "1");
  read("output_pad", &Axis::output_pad, "0");
  parse_pad(fields, axes);
  return axes;
}

void add_axes(std::string& text, const Axes& axes) {
  add_field(text, "in", join(each_axis(axes, &Axis::in), "x"));
  add_field(text, "filter", join(each_axis(axes, &Axis::filter), "x"));
  add_field(text, "stride", shortest(each_axis(axes, &Axis::stride)), "1");
  add_field(text, "dilation", shortest(each_axis(axes, &Axis::dilation)), "1");
  add_field(text, "pad", pad_text(axes), "0");
  add_field(text, "output_pad", shortest(each_axis(axes, &Axis::output_pad)), "0");
}

Layout parse_layout(const Fields& fields, const std::string& key, Layout fallback) {
  const std::string word = fields.text(key, "");
  if (word == "nwc" || word == "ndhwc") return Layout::nhwc;
  if (word == "ncw" || word == "ncdhw") return Layout::nchw;
  return fields.word(key, fallback);
}

void check_ranges(const Axis& axis) {
  check_range("in", axis.in, 1, kMaxSize);
  check_range("filter", axis.filter, 1, kMaxSize);
  check_range("stride", axis.stride, 1, kMaxStep);
  check_range("dilation", axis.dilation, 1, kMaxStep);
  check_range("pad", axis.pad_before, 0, kMaxStep);
  check_range("pad", axis.pad_after, 0, kMaxStep);
  check_range("output_pad", axis.output_pad, 0, kMaxStep);
}

void check_windows(const Axis& axis) {
  if (axis.windows() >= 1) return;
  reject("the output is empty: filter={} with dilation={} spans {}, but in={} with its pad has {}",
         axis.filter, axis.dilation, axis.reach(), axis.in,
         axis.in + axis.pad_before + axis.pad_after);
}

void pad_to_same(Axis& axis) {
  check_ranges(axis);
  const int64_t total = std::max<int64_t>(
      0, (ceil_div(axis.in, axis.stride) - 1) * axis.stride + axis.reach() - axis.in);
  axis.pad_before = total / 2;
  axis.pad_after = total - axis.pad_before;
}

Tensor images(Role role, Element element, Layout layout, int64_t count, int64_t channels,
              Shape sizes) {
  const size_t channels_at = layout == Layout::nhwc ? sizes.size() + 1 : 1;
  sizes.insert(sizes.begin(), count);
  sizes.insert(sizes.begin() + static_cast<int64_t>(channels_at), channels);
  return {role,   element,    std::move(sizes), role == Role::output ? Use::output : Use::input,
          layout, channels_at};
}

}  // namespace hone
