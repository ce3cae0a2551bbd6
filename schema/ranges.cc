#include "schema/ranges.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "schema/ops/operator.h"

namespace hone {
namespace {

constexpr int64_t kTimedSizes = 4;

// `attributes` is a copy of the workload's, which the results point into.
std::vector<Adjustable> ranged_among(const Workload& workload, Attributes& attributes) {
  std::vector<Adjustable> all = workload.op().adjustables(attributes);
  std::erase_if(all, [&](const Adjustable& each) { return !workload.least.contains(each.name); });
  return all;
}

int64_t size_from_end(const Shape& shape, size_t back) {
  return back < shape.size() ? shape[shape.size() - 1 - back] : 1;
}

}  // namespace

SizeRanges ranges_of(const Workload& workload) {
  if (!workload.has_ranges()) return {};
  Attributes attributes = workload.attributes;
  SizeRanges ranges;
  for (const Adjustable& each : ranged_among(workload, attributes))
    ranges.push_back({each.name, workload.least.at(each.name), *each.value});
  return ranges;
}

int64_t place_of_range(const Workload& workload, std::string_view name) {
  const SizeRanges ranges = ranges_of(workload);
  const auto found = std::ranges::find(ranges, name, &SizeRange::name);
  return found == ranges.end() ? -1 : found - ranges.begin();
}

Workload at_sizes(const Workload& workload, std::span<const int64_t> sizes) {
  Workload fixed = workload;
  const std::vector<Adjustable> ranged = ranged_among(workload, fixed.attributes);
  if (ranged.size() != sizes.size())
    fail("the workload takes {} sizes, not {}", ranged.size(), sizes.size());
  for (size_t i = 0; i < sizes.size(); ++i) *ranged[i].value = sizes[i];
  fixed.least.clear();
  if (!ranged.empty()) fixed.op().tidy(fixed.attributes);
  return fixed;
}

Shape smallest_sizes(const SizeRanges& ranges) {
  Shape sizes(ranges.size());
  std::ranges::transform(ranges, sizes.begin(), &SizeRange::least);
  return sizes;
}

Shape largest_sizes(const SizeRanges& ranges) {
  Shape sizes(ranges.size());
  std::ranges::transform(ranges, sizes.begin(), &SizeRange::most);
  return sizes;
}

void require_within(const SizeRanges& ranges, std::span<const int64_t> sizes) {
  for (size_t i = 0; i < ranges.size(); ++i) {
    const auto& [name, least, most] = ranges[i];
    if (sizes[i] < least || sizes[i] > most)
      reject("{}={} is outside its range of {}:{}", printable(name), sizes[i], least, most);
  }
}

std::string sizes_text(const SizeRanges& ranges, std::span<const int64_t> sizes) {
  std::vector<std::string> parts(ranges.size());
  for (size_t i = 0; i < ranges.size(); ++i)
    parts[i] = fmt::format("{}={}", printable(ranges[i].name), sizes[i]);
  return join(parts, " ");
}

std::vector<Shape> timed_sizes(const SizeRanges& ranges) {
  std::vector<Shape> all;
  for (int64_t step = 0; step < kTimedSizes; ++step) {
    Shape sizes;
    for (const auto& [name, least, most] : ranges)
      sizes.push_back(least + (most - least) * step / (kTimedSizes - 1));
    if (all.empty() || all.back() != sizes) all.push_back(std::move(sizes));
  }
  return all;
}

int64_t timed_mean(const Workload& workload,
                   const std::function<int64_t(const Workload&)>& measure) {
  if (!workload.has_ranges()) return measure(workload);
  const std::vector<Shape> all = timed_sizes(ranges_of(workload));
  int64_t sum = 0;
  for (const Shape& sizes : all) sum += measure(at_sizes(workload, sizes)) / std::ssize(all);
  return sum;
}

// Each range walks through its period at another pace, so that they meet in many ways. Only the
// longest strides suit every size.
std::vector<Shape> verified_sizes(const Workload& workload) {
  if (!workload.has_ranges()) return {};
  Attributes attributes = workload.attributes;
  const std::vector<Adjustable> ranged = ranged_among(workload, attributes);
  const SizeRanges ranges = ranges_of(workload);
  std::set<Shape> all = {smallest_sizes(ranges)};
  const auto add = [&](const std::function<int64_t(size_t)>& size_of) {
    Shape sizes = largest_sizes(ranges);
    for (size_t i = 0; i < sizes.size(); ++i) {
      if (ranged[i].period > 0) sizes[i] = std::min(sizes[i], size_of(i));
    }
    all.insert(std::move(sizes));
  };
  for (int64_t turn = 0; turn < std::ranges::max(ranged, {}, &Adjustable::period).period; ++turn) {
    add([&](size_t i) {
      const int64_t period = std::min(ranged[i].period, ranges[i].most - ranges[i].least + 1);
      return ranges[i].least + (i % 2 == 0 ? turn % period : period - 1 - turn % period);
    });
  }
  for (const double power : {0.6, 0.85}) {
    add([&](size_t i) {
      const auto width = static_cast<double>(ranges[i].most - ranges[i].least);
      return ranges[i].least + std::llround(std::pow(width, power));
    });
  }
  // One query meets the longest cache, and the reverse.
  for (size_t own = 0; ranges.size() > 1 && own < ranges.size(); ++own) {
    if (ranged[own].period > kPeriodOfSamples)
      add([&](size_t i) { return i == own ? ranges[i].most : ranges[i].least; });
  }
  all.erase(largest_sizes(ranges));
  return {all.begin(), all.end()};
}

SizeReader::SizeReader(const Workload& workload) : ranges_(ranges_of(workload)) {
  const std::vector<Tensor> largest = tensors_of(workload);
  for (size_t i = 0; i < ranges_.size(); ++i) {
    Shape sizes = largest_sizes(ranges_);
    sizes[i] = ranges_[i].least;
    const std::vector<Tensor> smaller = tensors_of(at_sizes(workload, sizes));
    for (size_t at = 0; at < largest.size(); ++at) {
      const Shape& shape = largest[at].shape;
      for (size_t back = 0; largest[at].use == Use::input && back < shape.size(); ++back) {
        if (sources_.size() == i && size_from_end(shape, back) == ranges_[i].most &&
            size_from_end(smaller[at].shape, back) == ranges_[i].least)
          sources_.emplace_back(largest[at].role, back);
      }
    }
    if (sources_.size() == i)
      reject("no input's shape shows {}, so only an export can be told it", ranges_[i].name);
  }
}

Shape SizeReader::sizes(const std::function<Shape(Role)>& shape_of) const {
  Shape sizes;
  sizes.reserve(sources_.size());
  for (const auto& [role, back] : sources_) sizes.push_back(size_from_end(shape_of(role), back));
  require_within(ranges_, sizes);
  return sizes;
}

}  // namespace hone
