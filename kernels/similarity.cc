#include "kernels/similarity.h"

#include <algorithm>
#include <cmath>
#include <map>

namespace hone {
namespace {

// What a difference counts for: one that barely touches the inner loops, and one that changes them.
constexpr double kSlight = 0.1;
constexpr double kDeep = 4;

double doublings(int64_t a, int64_t b) {
  return std::abs(std::log2(static_cast<double>(std::max<int64_t>(a, 1)) /
                            static_cast<double>(std::max<int64_t>(b, 1))));
}

double unless(bool same, double cost) { return same ? 0 : cost; }

// Register tiles are cut to fit the output's last axes, so those count double.
double distance(const Conv& a, const Conv& b) {
  if (a.transposed != b.transposed || a.axes.size() != b.axes.size() || a.layout != b.layout ||
      (a.groups == 1) != (b.groups == 1) || (a.taps() == 1) != (b.taps() == 1)) {
    return HUGE_VAL;
  }
  double sum = doublings(a.n, b.n) + doublings(a.groups, b.groups) +
               doublings(a.c / a.groups, b.c / b.groups) +
               doublings(a.k / a.groups, b.k / b.groups);
  for (size_t i = 0; i < a.axes.size(); ++i) {
    const Axis& x = a.axes[i];
    const Axis& y = b.axes[i];
    sum += doublings(a.out(x), b.out(y)) * (i + 1 == a.axes.size() ? 2 : 1) +
           unless(x.filter == y.filter, kDeep) +
           unless(x.stride == y.stride && x.dilation == y.dilation, kDeep) +
           unless(x.pad_before == y.pad_before && x.pad_after == y.pad_after, kSlight);
  }
  return sum;
}

double distance(const Gemm& a, const Gemm& b) {
  return doublings(a.m, b.m) + 2 * doublings(a.n, b.n) + doublings(a.k, b.k) +
         doublings(a.batch, b.batch) + unless(a.a == b.a, kDeep) + unless(a.b == b.b, kSlight);
}

// After an edit, a kernel's knobs mostly mean what they did.
double distance(const Custom& a, const Custom& b) {
  if (a.name != b.name || a.backend != b.backend || a.size.size() != b.size.size() ||
      a.has_reference != b.has_reference)
    return HUGE_VAL;
  double sum = unless(a.source == b.source, kDeep);
  for (size_t i = 0; i < a.size.size(); ++i) sum += doublings(a.size[i], b.size[i]);
  return sum;
}

}  // namespace

double distance(const Workload& a, const Workload& b) {
  if (a.shape.index() != b.shape.index() || a.dtype != b.dtype) return HUGE_VAL;
  if (a.custom() != nullptr) return distance(*a.custom(), *b.custom());
  return (a.conv() != nullptr ? distance(*a.conv(), *b.conv()) : distance(*a.gemm(), *b.gemm())) +
         unless(a.weights == b.weights, kDeep) +
         unless(a.out == b.out && a.quant == b.quant && a.bits == b.bits, 1) +
         unless(a.epilogue == b.epilogue, kSlight);
}

// An emulator's times say nothing of a real device.
double distance(const Target& a, const Target& b) {
  if (a.backend != b.backend || a.emulated != b.emulated) return HUGE_VAL;
  return unless(a.isa == b.isa, kDeep) + unless(a.core == b.core, 2) +
         unless(a.model == b.model, 0.5) + doublings(a.threads, b.threads) +
         doublings(a.units, b.units) + kSlight * doublings(a.l2_bytes, b.l2_bytes);
}

std::vector<Problem> by_distance(const Problem& problem, std::vector<Problem> others) {
  std::multimap<double, Problem> ranked;
  for (Problem& other : others) {
    const double sum = distance(problem.workload, other.workload) +
                       distance(problem.target, other.target) +
                       unless(problem.cache == other.cache, 2 * kSlight);
    if (std::isfinite(sum)) ranked.emplace(sum, std::move(other));
  }
  others.clear();
  for (auto& entry : ranked) others.push_back(std::move(entry.second));
  return others;
}

std::string differences(const Target& other, const Target& own) {
  std::vector<std::string> found;
  const auto compare = [&](std::string_view what, const auto& theirs, const auto& ours) {
    if (theirs != ours) found.push_back(fmt::format("{} {}, not {}", what, theirs, ours));
  };
  compare("model", other.model, own.model);
  compare("core", other.core, own.core);
  compare("isa", other.isa, own.isa);
  compare("threads", other.threads, own.threads);
  return join(found, "; ");
}

}  // namespace hone
