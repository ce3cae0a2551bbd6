// What the guided search knows of one family, and the config of it that is most worth a trial.
//
// A space can be too large to score whole. So each proposal scores a pool: the most promising
// configs of the last one, the neighbours of those and of the leaders, and some at random.
#pragma once

#include <optional>
#include <random>
#include <set>

#include "server/search/prior_trials.h"

namespace hone {

class FamilyModel {
 public:
  // The entry must outlive this.
  FamilyModel(const Catalog::Entry& entry, const std::vector<PriorTrials>& priors, uint64_t seed);

  // A config is being measured; and then its score, which is infinite for a failure.
  void expect(const Config& config);
  void observe(const Config& config, double score);

  struct Proposal {
    Config config;
    float promise = 0;  // The merit that it is expected to gain.
  };
  // `best` is the best score of all families. Empty if the pool holds nothing new.
  std::optional<Proposal> propose(double best);
  // The most promising of that pool that is still untried.
  std::optional<Proposal> runner_up() const;

 private:
  struct Result {
    Point point;
    double score;
  };

  Point point_of(Ranks ranks) const;
  Ranks knobs_of(const Point& point) const;
  std::vector<const Result*> modelled() const;
  void fit(const std::vector<const Result*>& results, double best);
  std::vector<Point> pool(const std::vector<const Result*>& results);
  size_t below(size_t count) { return random_() % count; }

  const Space& space_;
  std::vector<Hint> hints_;
  GaussianProcess process_;
  std::mt19937_64 random_;
  std::set<Ranks> tried_;
  std::vector<Result> results_;
  std::vector<Ranks> pending_;
  // Each comes with its promise, the highest first.
  std::vector<std::pair<Ranks, float>> promising_;
  size_t learnt_from_ = 0;  // So many results.
};

}  // namespace hone
