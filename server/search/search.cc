#include "server/search/search.h"

#include "server/search/guided.h"
#include "server/search/sweep.h"

namespace hone {

std::unique_ptr<Search> make_search(Strategy strategy, const Catalog& catalog, uint64_t seed,
                                    double max_error, const std::vector<PriorTrials>& priors) {
  switch (strategy) {
    case Strategy::exhaustive: return std::make_unique<Sweep>(catalog, std::nullopt);
    case Strategy::random: return std::make_unique<Sweep>(catalog, seed);
    case Strategy::automatic: break;
  }
  return std::make_unique<Guided>(catalog, seed, max_error, priors);
}

}  // namespace hone
