// hone-replay: runs a search strategy over a recorded space.
#include <fmt/format.h>

#include "base/command_line.h"
#include "server/replay/recording.h"

int main(int argc, char** argv) try {
  using namespace hone;
  std::string file;
  std::vector<std::string> others;
  std::string strategy = name(Strategy::automatic);
  int64_t trials = 0;
  uint64_t seed = 0;
  CLI::App app("Prints the rows of a recorded space in the order that a search asks for them.",
               "hone-replay");
  app.add_option("SPACE", file, "A CSV file: a column for each knob, then the time")->required();
  add_number_option(app, "--trials", trials, 1, 1'000'000'000, "How many rows to ask for")
      ->required();
  add_number_option(app, "--seed", seed, 0, INT64_MAX, "For the search's random choices (0)");
  app.add_option("--history", others, "The same kernel, recorded elsewhere")
      ->allow_extra_args(false)
      ->type_name("OTHER");
  app.add_option("--strategy", strategy, "How to search (auto)")
      ->type_name("auto|random|exhaustive");
  if (const std::optional<int> status = parse_command_line(app, argc, argv)) return *status;

  const auto chosen = parse_enum<Strategy>("--strategy", strategy);
  const Recording recording(file);
  std::vector<PriorTrials> priors;
  for (const std::string& name : others) {
    const Recording other(name);
    recording.require_related(other);
    priors.push_back(other.rows());
  }
  fmt::print("{{\"order\": [{}]}}\n",
             fmt::join(recording.replay(chosen, trials, seed, priors), ", "));
  return 0;
} catch (const std::exception& error) {
  return hone::report("hone-replay", error);
}
