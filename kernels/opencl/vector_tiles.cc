#include "kernels/opencl/vector_tiles.h"

#include <algorithm>
#include <bit>

namespace hone::opencl {
namespace {

using gpu::up_to;

constexpr int64_t kMostThreads = 256;
// At 16 steps each, these fill half of the least local memory.
constexpr int64_t kMostStagedColumns = 256;
constexpr int64_t kLeastSplitWords = 64;

std::vector<int64_t> heights(int64_t rows) { return up_to({1, 2, 3, 4, 5, 6, 8}, rows); }
std::vector<int64_t> widths(int64_t columns) { return up_to({2, 4, 8, 16}, columns); }

}  // namespace

std::vector<int64_t> VectorTiles::splits() const {
  return exact_enough(
      up_to({1, 2, 4, 8, 16}, matrices_.splits ? matrices_.tap_words / kLeastSplitWords : 1));
}

Space VectorTiles::space(std::vector<Knob> own) const {
  const gpu::Matrices all = matrices_;
  own.insert(own.end(),
             {number_knob("rows_per_thread", heights(all.rows)),
              number_knob("vector_width", widths(all.columns)),
              number_knob("vectors_per_thread", {1, 2, 3, 4}),
              number_knob("row_threads", up_to({1, 2, 4, 8, 16, 32, 64}, all.rows)),
              number_knob("column_threads", {1, 2, 4, 8, 16, 32, 64}),
              number_knob("use_local_memory", {0, 1}), number_knob("load_words", {1, 4}),
              number_knob("unroll", {1, 2, 4}), number_knob("split_k", splits()),
              number_knob("weights_in_image", operands_.offers_image ? std::vector<int64_t>{0, 1}
                                                                     : std::vector<int64_t>{0})});
  return {
      std::move(own),
      {{{"rows_per_thread", "vector_width", "vectors_per_thread"},
        fmt::format("a thread has at most {} sums in 24 vectors", traits_.most_sums),
        [most = traits_.most_sums](auto v) {
          return v[0] * v[1] * v[2] <= most && v[0] * v[2] <= 24;
        }},
       {{"row_threads", "column_threads"},
        fmt::format("a group has at most {} threads", kMostThreads),
        [](auto v) { return v[0] * v[1] <= kMostThreads; }},
       {{"rows_per_thread", "row_threads"},
        "a group must not be twice as high as the output",
        [all](auto v) { return v[1] == 1 || v[0] * v[1] < 2 * all.rows; }},
       {{"vector_width", "vectors_per_thread", "column_threads"},
        "each vector of a tile, and over half of a group, must have columns",
        [all](auto v) {
          return v[0] * (v[1] - 1) < all.columns &&
                 (v[2] == 1 || v[0] * v[1] * v[2] < 2 * all.columns);
        }},
       {{"weights_in_image", "vector_width", "use_local_memory"},
        "an image is read in texels of four words, and not staged in local memory",
        [](auto v) { return v[0] == 0 || (v[1] % 4 == 0 && v[2] == 0); }},
       {{"use_local_memory", "row_threads", "vector_width", "vectors_per_thread", "column_threads"},
        fmt::format("local memory needs threads that share a panel, and holds {} columns",
                    kMostStagedColumns),
        [](auto v) {
          return v[0] == 0 || (v[1] > 1 && v[2] * v[3] * v[4] <= kMostStagedColumns);
        }}}};
}

// On the scale of gpu::Blocking. Threads that a unit lacks to be busy cost as much as real ones.
Guess VectorTiles::guess(int64_t rows, int64_t width, int64_t vectors, int64_t split) const {
  const auto real = [](int64_t value) { return static_cast<double>(value); };
  const int64_t columns = width * vectors;
  const int64_t down = ceil_div(matrices_.rows, rows);
  const int64_t across = ceil_div(matrices_.columns, columns);
  // About square, and as large as the device is sure to take.
  const auto side = [](int64_t most, int64_t threads) {
    return static_cast<int64_t>(std::bit_floor<uint64_t>(std::clamp<int64_t>(threads, 1, most)));
  };
  const int64_t row_threads =
      side(traits_.group_threads / side(columns < 16 ? 8 : 1, across), down);
  const int64_t column_threads = side(traits_.group_threads / row_threads, across);

  const int64_t threads =
      std::max(traits_.busy_threads,
               ceil_div(matrices_.parts * down * across * split, std::max(target_.units, 1)));
  const int64_t sums = operands_.has_halves && !operands_.sums_in_halves
                           ? 2 * (rows * columns + rows + columns)
                           : rows * columns;
  const double step = real(sums) + traits_.load_cost * real(rows + columns) + 2;
  const int64_t steps = matrices_.taps * (ceil_div(matrices_.tap_words, split) + 2) + 6;
  const int64_t outputs = matrices_.parts * matrices_.rows * matrices_.columns;
  return {{{"rows_per_thread", rows},
           {"vector_width", width},
           {"vectors_per_thread", vectors},
           {"row_threads", row_threads},
           {"column_threads", column_threads},
           {"use_local_memory", 0},
           {"load_words", matrices_.tap_words > 1 ? 4 : 1},
           {"unroll", 1},
           {"split_k", split},
           {"weights_in_image", 0}},
          gpu::kLaunchCycles + real(threads * steps) * step / 128 +
              (split > 1 ? gpu::pass_cycles((split + 1) * outputs * 4, target_) : 0)};
}

std::vector<Guess> VectorTiles::guesses() const {
  const int64_t width = std::min(traits_.vector_width, widths(matrices_.columns).back());
  std::vector<Guess> guesses;
  for (const int64_t rows : heights(matrices_.rows)) {
    for (const int64_t vectors : up_to({1, 2, 4}, ceil_div(matrices_.columns, width))) {
      const int64_t sums = rows * width * vectors;
      if (sums > traits_.most_sums || rows * vectors > 24) continue;
      std::vector<Guess> by_split;
      for (const int64_t split : splits()) by_split.push_back(guess(rows, width, vectors, split));
      guesses.push_back(fastest(by_split, 1)[0]);
      // It may crowd out other threads, or spill. That is for the search to find out.
      if (sums * (operands_.sums_in_halves ? 2 : 1) > traits_.usual_sums)
        guesses.back().cycles *= 1.3;
    }
  }
  if (operands_.offers_image && width % 4 == 0 && target_.isa != "cpu") {
    // No model says whether the texture unit is faster, so it is the first rival.
    Guess rival = fastest(guesses, 1)[0];
    rival.config["weights_in_image"] = 1;
    rival.cycles *= 1.001;
    guesses.push_back(std::move(rival));
  }
  return guesses;
}

void VectorTiles::launch(const Config& config, std::vector<std::string> arguments,
                         gpu::Blueprint& blueprint) const {
  const int64_t rows = number(config, "rows_per_thread") * number(config, "row_threads");
  const int64_t columns = panel_columns(config) * number(config, "column_threads");
  const int64_t threads = number(config, "row_threads") * number(config, "column_threads");
  blueprint.constants["PANEL_COLUMNS"] = panel_columns(config);
  blueprint.constants.insert({{"ROWS", matrices_.rows},
                              {"GROUP_WORDS", tap_words(config)},
                              {"BLOCK_ROWS", rows},
                              {"BLOCK_COLUMNS", columns},
                              {"THREADS", threads}});
  const bool has_image = number(config, "weights_in_image") != 0;
  if (has_image) arguments.push_back(blueprint.weights_buffer());
  blueprint.run({.entry = "multiply",
                 .arguments = std::move(arguments),
                 .grid = {matrices_.parts * ceil_div(matrices_.rows, rows) *
                          ceil_div(matrices_.columns, columns) * number(config, "split_k")},
                 .group = {threads},
                 .ends_in_image = has_image});
}

}  // namespace hone::opencl
