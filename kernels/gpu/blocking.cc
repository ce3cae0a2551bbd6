#include "kernels/gpu/blocking.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace hone::gpu {
namespace {

constexpr int64_t kWarp = 32;
constexpr int64_t kMostThreads = 256;  // Each can then have all 255 registers.
// A thread has at most so many for a stage. It keeps an address for each.
constexpr int64_t kMostLoads = 16;
constexpr int64_t kLoadsOfAGuess = 8;
constexpr int64_t kRaster = 8;  // This is as in device/raster.h.
constexpr std::array<int64_t, 3> kDepths = {8, 16, 32};

}  // namespace

struct Blocking::Block {
  // The sides are the values of the knobs in `sides_`.
  Block(std::span<const int64_t> sides, int64_t holder_threads)
      : rows(sides[0] * sides[1]),
        columns(sides[2] * sides[3]),
        threads(sides[1] * sides[3] * holder_threads) {}

  int64_t shared_bytes(int64_t depth, int64_t stages) const {
    return (rows + columns) * depth * stages * 4;
  }
  int64_t loads(int64_t depth, int64_t load_words) const {
    return ceil_div((rows + columns) * depth, load_words * threads);
  }
  int64_t count(const Matrices& all, int64_t splits) const {
    return all.parts * ceil_div(all.rows, rows) * ceil_div(all.columns, columns) * splits;
  }

  int64_t rows;
  int64_t columns;
  int64_t threads;
};

Blocking::Blocking(const Matrices& matrices, Holder holder, const Target& target)
    : Multiplier(matrices),
      holder_(std::move(holder)),
      target_(target),
      most_shared_bytes_(traits_of(target).shared_bytes),
      sides_({"rows_per_" + holder_.word, "row_" + holder_.word + "s",
              "columns_per_" + holder_.word, "column_" + holder_.word + "s"}) {}

Blocking::Block Blocking::block_of(const Config& config) const {
  std::array<int64_t, 4> sides{};
  std::transform(sides_.begin(), sides_.end(), sides.begin(),
                 [&](const std::string& knob) { return number(config, knob); });
  return {sides, holder_.threads};
}

Space Blocking::space(std::vector<Knob> own) const {
  own.insert(own.end(),
             {number_knob(sides_[0], up_to(holder_.sizes, matrices_.rows)),
              number_knob(sides_[1], holder_.counts),
              number_knob(sides_[2], up_to(holder_.sizes, matrices_.columns)),
              number_knob(sides_[3], holder_.counts),
              number_knob("depth_block", up_to({kDepths.begin(), kDepths.end()}, steps())),
              number_knob("load_words", {1, 4}),
              target_.backend == BackendId::cuda ? number_knob("register_limit", {128, 255})
                                                 : number_knob("register_limit", {255}),
              number_knob("stages", up_to({1, 2, 3, 4}, ceil_div(steps(), kDepths[0]))),
              number_knob("split_k", splits())});
  const auto after_sides = [&](std::vector<std::string> knobs) {
    knobs.insert(knobs.begin(), sides_.begin(), sides_.end());
    return knobs;
  };
  const int64_t each = holder_.threads;
  return {std::move(own),
          {{after_sides({}), fmt::format("a block has {} to {} threads", kWarp, kMostThreads),
            [each](auto values) {
              return Block(values, each).threads >= kWarp &&
                     Block(values, each).threads <= kMostThreads;
            }},
           {after_sides({}),
            "a block of more than a warp must not be twice as high or as wide as the output",
            [each, all = matrices_](auto values) {
              const Block block(values, each);
              return block.threads == kWarp ||
                     ((values[1] == 1 || block.rows < 2 * all.rows) &&
                      (values[3] == 1 || block.columns < 2 * all.columns));
            }},
           {after_sides({"depth_block", "load_words"}),
            fmt::format("a thread makes at most {} loads for a stage", kMostLoads),
            [each](auto values) {
              return Block(values, each).loads(values[4], values[5]) <= kMostLoads;
            }},
           {after_sides({"depth_block", "stages"}),
            fmt::format("the stages must fit {} KiB of shared memory", most_shared_bytes_ >> 10),
            [each, most = most_shared_bytes_](auto values) {
              return Block(values, each).shared_bytes(values[4], values[5]) <= most;
            }}}};
}

// A multiprocessor is bound by its products, by shared memory, by L2 or by waiting for a stage.
double Blocking::cycles(const Config& config) const {
  const Block block = block_of(config);
  const int64_t depth = number(config, "depth_block");
  const int64_t stages = number(config, "stages");
  const int64_t splits = number(config, "split_k");
  const int64_t blocks = ceil_div(block.count(matrices_, splits), std::max(target_.units, 1));
  const int64_t sums = block.rows * block.columns / block.threads;
  const int64_t together =
      std::max<int64_t>(1, std::min({blocks, most_shared_bytes_ / block.shared_bytes(depth, stages),
                                     65536 / ((64 + 2 * sums) * block.threads)}));
  const int64_t tiles = ceil_div(ceil_div(matrices_.taps * tap_words(config), depth), splits);

  const double products = real(block.rows * block.columns * depth) / holder_.products_per_cycle;
  const int64_t tile_sides = number(config, sides_[0]) + number(config, sides_[2]);
  const double reads =
      real(tile_sides * depth * block.threads / holder_.threads) / (holder_.threads == 1 ? 64 : 32);
  // Short lines use L2 badly.
  const double loads = real((block.rows + block.columns) * (depth + 4)) / 10;
  const double upkeep = real((30 + 6 * block.loads(depth, 4)) * block.threads / kWarp) / 4;
  const double idle = std::max(1.0, 8 / real(together * block.threads / kWarp));
  const double stage = (std::max(products, reads) + upkeep) * std::pow(idle, 0.5) +
                       0.25 * std::max(loads, reads) + 40 / real(together);
  const double wait = stages == 1 ? 700 + stage : std::max(150.0, 700 / real(stages - 1));
  const double each = std::max({stage, loads, wait / real(together)}) * real(tiles) +
                      900 / real(together) + real(block.rows * block.columns) / 8;
  return kLaunchCycles + each * real(blocks) * traits_of(target_).shared_cost +
         split_cycles(splits, target_);
}

Guess Blocking::best_pipeline(Config config) const {
  const Block block = block_of(config);
  const std::vector<int64_t> counts = guessed_splits();
  Guess best{{}, HUGE_VAL};
  for (const int64_t depth : kDepths) {
    const int64_t stages = std::min<int64_t>(3, most_shared_bytes_ / block.shared_bytes(depth, 1));
    if (stages < 2 || block.loads(depth, number(config, "load_words")) > kLoadsOfAGuess) continue;
    for (const int64_t split : counts) {
      config["depth_block"] = depth;
      config["stages"] = stages;
      config["split_k"] = split;
      if (const double total = cycles(config); total < best.cycles) best = {config, total};
    }
  }
  return best;
}

std::vector<Guess> Blocking::guesses() const {
  std::map<std::pair<int64_t, int64_t>, Guess> by_block;
  const Traits traits = traits_of(target_);
  const int64_t most_threads =
      traits.shared_cost > 1 ? std::max(2 * kWarp, traits.group_threads) : kMostThreads;
  const auto sides_of = [&](int64_t length) {
    std::vector<std::pair<int64_t, int64_t>> sides;
    for (const int64_t size : up_to(holder_.sizes, length)) {
      for (const int64_t count : holder_.counts) sides.emplace_back(size, count);
    }
    return sides;
  };
  for (const auto& [rows, down] : sides_of(matrices_.rows)) {
    for (const auto& [columns, across] : sides_of(matrices_.columns)) {
      const Config config = {{sides_[0], rows},   {sides_[1], down}, {sides_[2], columns},
                             {sides_[3], across}, {"load_words", 4}, {"register_limit", 255}};
      const Block block = block_of(config);
      if (block.threads < kWarp || block.threads > most_threads) continue;
      const Guess guess = best_pipeline(config);
      if (guess.config.empty()) continue;
      Guess& kept = by_block.try_emplace({block.rows, block.columns}, guess).first->second;
      if (guess.cycles < kept.cycles) kept = guess;
    }
  }
  std::vector<Guess> guesses;
  guesses.reserve(by_block.size());
  for (const auto& [block, guess] : by_block) guesses.push_back(guess);
  return guesses;
}

void Blocking::launch(const Config& config, std::vector<std::string> arguments,
                      Blueprint& blueprint) const {
  const Block block = block_of(config);
  blueprint.constants.insert({{"ROWS", matrices_.rows},
                              {"GROUP_WORDS", tap_words(config)},
                              {"BLOCK_ROWS", block.rows},
                              {"BLOCK_COLUMNS", block.columns},
                              {"THREADS", block.threads},
                              {"RASTER", kRaster}});
  blueprint.run({"multiply",
                 std::move(arguments),
                 {block.count(matrices_, number(config, "split_k"))},
                 {block.threads},
                 block.shared_bytes(number(config, "depth_block"), number(config, "stages"))});
}

}  // namespace hone::gpu
