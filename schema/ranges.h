// Sizes that are chosen at each call. A workload with ranges has its operands at their largest, and
// stands for a fixed workload at each choice. See docs/workloads.md.
#pragma once

#include <functional>
#include <span>

#include "schema/tensor.h"

namespace hone {

struct SizeRange {
  std::string name;
  int64_t least = 1;
  int64_t most = 1;

  bool operator==(const SizeRange&) const = default;
};
using SizeRanges = std::vector<SizeRange>;

// Lists them in the order in which a call gives its sizes.
SizeRanges ranges_of(const Workload& workload);
// Gives the place of an adjustable among those, or -1 if it is fixed.
int64_t place_of_range(const Workload& workload, std::string_view name);
Workload at_sizes(const Workload& workload, std::span<const int64_t> sizes);

Shape smallest_sizes(const SizeRanges& ranges);
Shape largest_sizes(const SizeRanges& ranges);
// Rejects a size that is outside its range.
void require_within(const SizeRanges& ranges, std::span<const int64_t> sizes);
// Gives a text such as "q=3 kv=40".
std::string sizes_text(const SizeRanges& ranges, std::span<const int64_t> sizes);

// A time is the mean over these, which are spread evenly and end with the largest.
std::vector<Shape> timed_sizes(const SizeRanges& ranges);
// Gives the mean of a measure of the fixed workloads at those sizes.
int64_t timed_mean(const Workload& workload,
                   const std::function<int64_t(const Workload&)>& measure);
// A kernel is verified at its largest sizes and at these, which have every remainder.
std::vector<Shape> verified_sizes(const Workload& workload);

// Tells a call's sizes from the shapes of its inputs.
class SizeReader {
 public:
  // Rejects a workload with a range that no input shows, such as one of strides.
  explicit SizeReader(const Workload& workload);

  // Rejects a size that is outside its range. A shape may leave out its leading ones.
  Shape sizes(const std::function<Shape(Role)>& shape_of) const;

 private:
  SizeRanges ranges_;
  std::vector<std::pair<Role, size_t>> sources_;  // The axes count from the last.
};

}  // namespace hone
