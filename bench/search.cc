// hone-bench-search: scores the search on a folder of recorded spaces, named KERNEL__DEVICE.csv.
// docs/search.md describes the score.
#include <algorithm>
#include <cmath>
#include <map>

#include "base/clock.h"
#include "base/command_line.h"
#include "client/output/table.h"
#include "server/replay/recording.h"

namespace hone::bench {
namespace {

using Recordings = std::map<std::string, Recording>;

struct Settings {
  std::string folder;
  uint64_t first_seed = 0;
  uint64_t seeds = 20;
};

std::vector<PriorTrials> other_devices(const Recordings& all, const std::string& name) {
  std::vector<PriorTrials> priors;
  for (const auto& [other, recording] : all) {
    if (other != name && other.starts_with(name.substr(0, name.find("__")) + "__"))
      priors.push_back(recording.rows());
  }
  return priors;
}

void score(const Recordings& all, Strategy strategy, bool with_history,
           const std::vector<size_t>& budgets, const Settings& settings) {
  std::vector<std::string> header = {
      fmt::format("{}{}", name(strategy), with_history ? ", with history" : "")};
  for (const size_t budget : budgets) header.push_back(fmt::format(">{}", budget));
  header.emplace_back(">ms a proposal");
  Table table(header);
  const auto add = [&](const std::string& title, const std::vector<double>& sums, size_t runs) {
    std::vector<std::string> cells = {title};
    for (const double sum : sums)
      cells.push_back(fmt::format("{:.3f}", sum / static_cast<double>(runs)));
    table.add(cells);
  };
  std::vector<double> totals(budgets.size() + 1);
  for (const auto& [name, recording] : all) {
    const PriorTrials& rows = recording.rows();
    const double optimum = std::ranges::min(rows, {}, &History::Entry::score).score;
    const std::vector<PriorTrials> priors =
        with_history ? other_devices(all, name) : std::vector<PriorTrials>{};
    std::vector<double> sums(totals.size());
    for (uint64_t seed = 0; seed < settings.seeds; ++seed) {
      const double start = steady_seconds();
      const std::vector<size_t> order =
          recording.replay(strategy, budgets.back(), settings.first_seed + seed, priors);
      sums.back() += 1e3 * (steady_seconds() - start) / static_cast<double>(order.size());
      // The search does not know its budget, so a shorter run is the start of a longer one.
      for (size_t i = 0; i < budgets.size(); ++i) {
        double best = HUGE_VAL;
        for (size_t trial = 0; trial < std::min(budgets[i], order.size()); ++trial)
          best = std::min(best, rows[order[trial]].score);
        sums[i] += optimum / best;
      }
    }
    add(name, sums, settings.seeds);
    std::ranges::transform(totals, sums, totals.begin(), std::plus());
  }
  add("mean", totals, settings.seeds * all.size());
  fmt::print("{}\n", table.text());
}

}  // namespace
}  // namespace hone::bench

int main(int argc, char** argv) try {
  using namespace hone;
  bench::Settings settings;
  CLI::App app("Scores the search on recorded spaces.", "hone-bench-search");
  app.add_option("FOLDER", settings.folder, "Of files named KERNEL__DEVICE.csv")->required();
  app.add_option("--first-seed", settings.first_seed)->capture_default_str();
  app.add_option("--seeds", settings.seeds)->check(CLI::PositiveNumber)->capture_default_str();
  if (const std::optional<int> status = parse_command_line(app, argc, argv)) return *status;
  bench::Recordings all;
  for (const Path& file : entries_of(settings.folder)) {
    if (file.extension() == ".csv") all.try_emplace(file.stem(), file);
  }
  if (all.empty()) reject("{} has no .csv file", settings.folder);
  for (const Strategy strategy : {Strategy::random, Strategy::automatic})
    bench::score(all, strategy, false, {20, 50, 100, 200}, settings);
  bench::score(all, Strategy::automatic, true, {20, 50}, settings);
  return 0;
} catch (const std::exception& error) {
  return hone::report("hone-bench-search", error);
}
