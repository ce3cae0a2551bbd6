// The knobs that every CPU family shares, with their constraints and a model for guessing them.
// They describe how device/blocks.h and device/register_tile.h cut up a matrix of outputs.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/numbers.h"
#include "kernels/cpu/arithmetic.h"
#include "kernels/cpu/task_grid.h"
#include "kernels/space/family.h"
#include "schema/target.h"

namespace hone::cpu {

constexpr int64_t kMostShortSteps = 128;  // A longer reduction hides how a tile begins and ends.
constexpr const char* kInterleave = "interleave";
constexpr int64_t kMostRows = 16;  // A register tile has no more.

// A family's output seen as a matrix.
struct Grid {
  int64_t rows = 1;     // Register tiles cut these up, in one run or line.
  int64_t runs = 1;     // Independent sets of rows: batches, or planes of an image.
  int64_t lines = 0;    // If not 0, a run has so many lines of `rows`, and blocks count lines.
  int64_t columns = 1;  // In one group.
  int64_t groups = 1;
  int64_t macs = 0;
  bool spanning = false;  // This says whether a block can hold several runs or groups.
  int64_t most_rows = kMostRows;
  int64_t most_vectors = 8;
  int64_t most_prefetch = 1;   // See device/prefetch.h.
  bool blocks_columns = true;  // This says whether `column_block` makes a difference.
  bool holds_vectors = true;   // A tile keeps a row of its panel in registers.
  bool ends_slowly = false;    // The epilogue is long, and goes faster for many sums at once.
  int64_t sums_each = 1;       // Registers for each row and vector of a tile.

  // Gives what `row_block` and `column_block` count, in one run or group.
  int64_t row_units(int64_t rows_per_tile) const {
    return lines > 0 ? lines : ceil_div(rows, rows_per_tile);
  }
  int64_t panels(int64_t panel_columns) const { return ceil_div(columns, panel_columns); }
};

// The shared knobs' values, and what follows from them.
struct Tiling {
  int64_t rows_per_tile = 1;
  int64_t vectors_per_tile = 1;
  int64_t row_threads = 1;
  int64_t column_threads = 1;
  int64_t row_block = 1;
  int64_t column_block = 1;
  int64_t unroll = 1;
  int64_t prefetch = 0;
  std::optional<int64_t> interleave;  // Only Arm has this knob.

  static Tiling of(const Config& config);
  Config config() const;
  int64_t threads() const { return row_threads * column_threads; }
};

class Tiler {
 public:
  Tiler(const Grid& grid, const Target& target, const Arithmetic& arithmetic);

  // Gives the columns in a vector.
  int64_t lanes() const { return isa_->lanes / arithmetic_.depth_lanes; }
  int64_t panel_columns(const Tiling& tiling) const { return tiling.vectors_per_tile * lanes(); }

  bool fits_registers(int64_t rows, int64_t vectors) const;

  // The shared knobs and their constraints, with a family's `own` knobs after them.
  Space space(std::vector<Knob> own) const { return space(std::move(own), {}, {{{}, *this}}); }
  // This form is for a grid that depends on the own knobs named in `shaping`. `tilers` has one for
  // each valid combination of their values, as a Constraint gets them.
  using Variants = std::map<std::vector<int64_t>, Tiler>;
  static Space space(std::vector<Knob> own, const std::vector<std::string>& shaping,
                     const Variants& tilers);
  // Gives the `shaping` knobs, with the values that any variant has.
  static std::vector<Knob> knobs_of(const std::vector<std::string>& shaping,
                                    const Variants& tilers);

  // The best register tile of each width for each way to split all the threads, and for one
  // thread if that is allowed. The blocks are left for the family to choose.
  // `row_words` is the distance between rows that are read where the caller has them, or else 0.
  std::vector<Tiling> candidates(int64_t row_words = 0, int64_t most_rows = kMostRows) const;

  // Adds to those the tiles that suit a short reduction of `steps`. They fill at most half of the
  // registers, so that the processor can begin the next while it finishes one.
  std::vector<Tiling> candidates_for(int64_t steps, int64_t row_words,
                                     int64_t most_rows = kMostRows) const;

  // Says how long the slowest thread's register tiles take for each step of the reduction.
  double cycles_per_step(const Tiling& tiling) const;

  // Gives how many of those a reduction of `words` is worth, with `overhead` to begin and end it.
  double steps_of_tile(const Tiling& tiling, int64_t words, int64_t overhead) const;

  // The most that one block of a thread can have.
  int64_t own_row_units(const Tiling& tiling) const;
  int64_t own_panels(const Tiling& tiling) const;

  // `tiling` with its blocks evened out: 10 units in blocks of 8 are better cut 5 and 5.
  Tiling balanced(Tiling tiling) const;

  TaskGrid tasks(const Tiling& tiling) const;

  // The shared knobs of a config, with the blocks brought down to values that the space has.
  Config config(Tiling tiling) const;

 private:
  struct Rule;
  static const std::vector<Rule>& rules();

  int64_t most_vectors() const;
  GridSide row_side(const Tiling& tiling) const;
  GridSide column_side(const Tiling& tiling) const;
  // A large workload gains from most of the threads, yet while a neighbour or the hypervisor holds
  // one of the cores it can time as fast without. So such splits are not offered at all.
  int64_t least_threads() const;

  Grid grid_;
  const Isa* isa_;
  Arithmetic arithmetic_;
  int64_t threads_;
  int64_t least_threads_;
};

// Lists every number from 1 to `most`.
std::vector<int64_t> up_to(int64_t most);
// 1, 2, 3, 4, 6, 8, 12 and so on from `least`, ending with `most`.
std::vector<int64_t> ladder(int64_t least, int64_t most);

// The size of the blocks when `total` is cut evenly into the fewest of at most `limit`.
inline int64_t even_block(int64_t total, int64_t limit) {
  return ceil_div(total, ceil_div(total, limit));
}

// Does the same for a reduction, in whole cache lines.
inline int64_t even_depth(int64_t total, int64_t limit) {
  return std::min(total, round_up(even_block(total, limit), 16));
}

// A stride, in words, that is not a multiple of a large power of two, so that rows which are used
// together do not compete for one set of the cache.
inline int64_t spread_stride(int64_t words) { return words % 128 == 0 ? words + 16 : words; }

// These are the values of the knob `prefetch`, as in device/prefetch.h.
enum Prefetch : int64_t { kNothing, kNextBlock, kNextTile };

// Zen 4 is the one core of its family with AVX-512. It takes such a vector in two halves, so what
// the models count as a cycle is two of its own.
inline bool is_zen4(const Target& target) {
  return target.core.starts_with("f25m") && isa_named(target.isa).lanes == 16;
}

// Gives what it costs to wake the other threads and wait for them.
inline double fork_cycles(const Tiling& tiling) { return tiling.threads() > 1 ? 6000 : 0; }

// Tells whether a block's input is first copied to scratch.
inline Knob copy_knob(bool required) {
  return required ? number_knob("copy_input", {1}) : number_knob("copy_input", {0, 1});
}

// Adds a guess that differs from the first in ways that the model cannot rate.
void vary_first(std::vector<Guess>& guesses, const Config& changes);

// Tells whether blocks of rows or blocks of columns make the outer loop.
Knob loop_order_knob();
bool rows_are_outer(const Config& config);

}  // namespace hone::cpu
