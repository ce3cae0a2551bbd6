#include "server/search/family_model.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

namespace hone {
namespace {

// These bound the work of a proposal, which grows with the cube of the points.
constexpr size_t kMostResults = 192;
constexpr size_t kMostPending = 48;

// A pool has so many configs a few knobs from each centre, and so many from anywhere. The most
// promising are scored exactly, and the best of those stay for the next pool.
constexpr int kMutants = 40;
constexpr int kStrangers = 150;
constexpr size_t kScoredExactly = 128;
constexpr size_t kKept = 48;

// The merit by which a config should beat the best, so that trials do not go to its near copies.
constexpr float kWorthwhile = 0.05F;

// What the hints say is a dimension too, in so many levels, and together they weigh so much.
constexpr size_t kLevels = 16;
constexpr float kHintsWeight = 0.2F;

std::vector<Hint> hints_for(const Catalog::Entry& entry, const std::vector<PriorTrials>& priors) {
  std::vector<Hint> hints;
  for (const PriorTrials& prior : priors) {
    if (hints.emplace_back(prior, entry).empty()) hints.pop_back();
  }
  return hints;
}

Dimension levels(float weight) {
  Dimension dimension{.kinds = std::vector<int>(kLevels, 0), .weight = weight};
  for (size_t i = 0; i < kLevels; ++i)
    dimension.places.push_back(static_cast<float>(i) / (kLevels - 1));
  return dimension;
}

std::vector<Dimension> all_dimensions(const Space& space, size_t hints) {
  std::vector<Dimension> dimensions = dimensions_of(space);
  for (size_t i = 0; i < hints; ++i)
    dimensions.push_back(levels(kHintsWeight / static_cast<float>(hints)));
  return dimensions;
}

// The expected improvement, less where a config may well fail.
float promise_of(const GaussianProcess::Prediction& prediction) {
  const float z = (prediction.mean - 1 - kWorthwhile) / prediction.deviation;
  const float density =
      std::exp(-z * z / 2) * std::numbers::inv_sqrtpi_v<float> / std::numbers::sqrt2_v<float>;
  // Far below the best the two terms cancel, and this is what is left of them.
  const float gain = z < -3 ? density / (z * z + 2.5F)
                            : density + z * std::erfc(-z / std::numbers::sqrt2_v<float>) / 2;
  const float runs = 1.001F - prediction.failure;
  return prediction.deviation * gain * runs * runs;
}

}  // namespace

FamilyModel::FamilyModel(const Catalog::Entry& entry, const std::vector<PriorTrials>& priors,
                         uint64_t seed)
    : space_(entry.space),
      hints_(hints_for(entry, priors)),
      process_(all_dimensions(space_, hints_.size())),
      random_(seed) {}

Point FamilyModel::point_of(Ranks ranks) const {
  Point point;
  for (const Hint& hint : hints_) point.hints.push_back(hint.at(ranks));
  point.ranks = std::move(ranks);
  for (const float hint : point.hints) point.ranks.push_back(std::lround(hint * (kLevels - 1)));
  return point;
}

Ranks FamilyModel::knobs_of(const Point& point) const {
  return {point.ranks.begin(), point.ranks.begin() + std::ssize(space_.knobs())};
}

void FamilyModel::expect(const Config& config) {
  tried_.insert(pending_.emplace_back(space_.ranks_near(config)));
}

void FamilyModel::observe(const Config& config, double score) {
  const Ranks ranks = space_.ranks_near(config);
  std::erase(pending_, ranks);
  Point point = point_of(ranks);
  if (!tried_.insert(ranks).second || std::isinf(score))
    std::erase_if(results_,
                  [&](const Result& result) { return result.point.ranks == point.ranks; });
  results_.push_back({std::move(point), score});
}

// The best first. Of too many, those stay that are best or newest.
std::vector<const FamilyModel::Result*> FamilyModel::modelled() const {
  std::vector<const Result*> results(results_.size());
  std::ranges::transform(results_, results.begin(), [](const Result& result) { return &result; });
  const auto is_better = [](const Result* a, const Result* b) {
    return std::pair(a->score, a) < std::pair(b->score, b);
  };
  if (results.size() > kMostResults) {
    const auto newest = results.end() - kMostResults / 2;
    std::nth_element(results.begin(), results.begin() + kMostResults / 2, newest, is_better);
    results.erase(results.begin() + kMostResults / 2, newest);
  }
  std::ranges::sort(results, is_better);
  return results;
}

void FamilyModel::fit(const std::vector<const Result*>& results, double best) {
  std::vector<Point> points;
  std::vector<float> merits;
  std::vector<float> failed;
  for (const Result* result : results) {
    points.push_back(result->point);
    failed.push_back(std::isinf(result->score) ? 1 : 0);
    if (failed.back() == 0) merits.push_back(merit(result->score, best));
  }
  for (size_t i = pending_.size() - std::min(pending_.size(), kMostPending); i < pending_.size();
       ++i)
    points.push_back(point_of(pending_[i]));
  failed.resize(points.size(), 0);
  process_.fit(points, merits, std::exchange(learnt_from_, results_.size()) != results_.size());
  process_.fit_failures(failed);
}

std::vector<Point> FamilyModel::pool(const std::vector<const Result*>& results) {
  const std::vector<Knob>& knobs = space_.knobs();
  std::vector<Ranks> all;
  std::vector<Ranks> centres;
  all.reserve(promising_.size());
  for (const auto& [ranks, promise] : promising_) all.push_back(ranks);
  if (!results.empty())
    centres = {knobs_of(results[0]->point),
               knobs_of(results[below(std::min<size_t>(results.size(), 8))]->point)};
  if (!all.empty()) centres.insert(centres.end(), {all[0], all[below(all.size())]});
  for (const Ranks& centre : centres) {
    for (size_t knob = 0; knob < knobs.size(); ++knob) {
      const size_t size = knobs[knob].values.size();
      for (size_t i = 0; i < std::min<size_t>(size, 16); ++i)
        all.emplace_back(centre)[knob] = size <= 16 ? i : below(size);
    }
    for (int i = 0; i < kMutants && !knobs.empty(); ++i) {
      Ranks& changed = all.emplace_back(centre);
      for (size_t changes = 2 + below(2); changes > 0; --changes) {
        const size_t knob = below(knobs.size());
        changed[knob] = below(knobs[knob].values.size());
      }
    }
  }
  for (Ranks& ranks : all) space_.repair(ranks);
  for (int i = 0; i < kStrangers; ++i) all.push_back(space_.ranks_at(below(space_.size())));
  for (const Hint& hint : hints_)
    all.insert(all.end(), hint.leaders().begin(), hint.leaders().end());
  std::ranges::sort(all);
  all.erase(std::unique(all.begin(), all.end()), all.end());
  std::vector<Point> points;
  for (Ranks& ranks : all) {
    if (!tried_.contains(ranks)) points.push_back(point_of(std::move(ranks)));
  }
  return points;
}

std::optional<FamilyModel::Proposal> FamilyModel::propose(double best) {
  if (tried_.empty()) return std::nullopt;
  const std::vector<const Result*> results = modelled();
  fit(results, best);
  const std::vector<Point> points = pool(results);
  std::vector<const Point*> field(points.size());
  std::ranges::transform(points, field.begin(), [](const Point& point) { return &point; });
  std::vector<std::pair<float, const Point*>> scored;
  for (const bool exact : {false, true}) {
    scored.clear();
    for (const GaussianProcess::Prediction& prediction : process_.predict(field, exact))
      scored.emplace_back(-promise_of(prediction), field[scored.size()]);
    if (scored.empty()) return std::nullopt;
    std::ranges::sort(scored);
    field.resize(std::min<size_t>(field.size(), exact ? kKept : kScoredExactly));
    for (size_t i = 0; i < field.size(); ++i) field[i] = scored[i].second;
  }
  promising_.clear();
  for (size_t i = 0; i < field.size(); ++i)
    promising_.emplace_back(knobs_of(*field[i]), -scored[i].first);
  return runner_up();
}

std::optional<FamilyModel::Proposal> FamilyModel::runner_up() const {
  for (const auto& [ranks, promise] : promising_) {
    if (!tried_.contains(ranks)) return Proposal{space_.config_of(ranks), promise};
  }
  return std::nullopt;
}

}  // namespace hone
