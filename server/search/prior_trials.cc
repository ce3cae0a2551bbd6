#include "server/search/prior_trials.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace hone {
namespace {

constexpr size_t kLeaders = 64;
constexpr size_t kMostPoints = 96;

// Above 1, the differences among fast configs count for more than those among slow ones.
constexpr double kSharpness = 1.5;

// Halfway between the value's rank and its logarithm, each scaled from 0 to 1.
float place_of(const Knob& knob, size_t rank) {
  const auto* number = std::get_if<int64_t>(&knob.values[rank]);
  if (number == nullptr || rank == 0) return 0;
  const float by_rank = static_cast<float>(rank) / static_cast<float>(knob.values.size() - 1);
  const auto* low = std::get_if<int64_t>(&knob.values.front());
  const auto* high = std::get_if<int64_t>(&knob.values.back());
  if (low == nullptr || high == nullptr || *low <= 0 || *high <= *low) return by_rank;
  const auto above_low = [&](int64_t value) {
    return std::log(static_cast<float>(value) / static_cast<float>(*low));
  };
  return (by_rank + above_low(*number) / above_low(*high)) / 2;
}

}  // namespace

float merit(double score, double best) {
  return std::isinf(score) ? 0 : static_cast<float>(std::pow(best / score, kSharpness));
}

// Hardware favours powers of two, whatever the knob.
std::vector<Dimension> dimensions_of(const Space& space) {
  std::vector<Dimension> dimensions;
  for (const Knob& knob : space.knobs()) {
    Dimension& dimension = dimensions.emplace_back();
    for (size_t rank = 0; rank < knob.values.size(); ++rank) {
      const auto* number = std::get_if<int64_t>(&knob.values[rank]);
      dimension.places.push_back(place_of(knob, rank));
      dimension.kinds.push_back(number == nullptr
                                    ? static_cast<int>(rank)
                                    : *number > 0 && !std::has_single_bit<uint64_t>(*number));
    }
  }
  return dimensions;
}

Hint::Hint(const PriorTrials& prior, const Catalog::Entry& entry)
    : between_(dimensions_of(entry.space)) {
  std::vector<const History::Entry*> own;
  for (const History::Entry& result : prior) {
    if (result.candidate.family == entry.family->name()) own.push_back(&result);
  }
  std::ranges::stable_sort(own, {}, &History::Entry::score);
  if (own.empty() || std::isinf(own[0]->score)) return;
  std::vector<Point> points;
  std::vector<float> values;
  for (size_t place = 0; place < own.size(); ++place) {
    Ranks ranks = entry.space.ranks_near(own[place]->candidate.config);
    entry.space.repair(ranks);
    const float value = merit(own[place]->score, own[0]->score);
    if (!merits_.emplace(ranks, value).second) continue;
    if (leaders_.size() < kLeaders && value > 0) leaders_.push_back(ranks);
    // The first few, and an even sample of the rest.
    if (place < kMostPoints / 2 || place % (1 + 2 * own.size() / kMostPoints) == 0) {
      points.push_back({std::move(ranks)});
      values.push_back(value);
    }
  }
  between_.fit(points, values, false);
}

float Hint::at(const Ranks& ranks) const {
  if (const auto known = merits_.find(ranks); known != merits_.end()) return known->second;
  const Point point{ranks};
  return std::clamp(between_.predict({&point}, false)[0].mean, 0.0F, 1.0F);
}

}  // namespace hone
