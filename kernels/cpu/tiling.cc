#include "kernels/cpu/tiling.h"

#include <algorithm>
#include <array>
#include <memory>
#include <set>

namespace hone::cpu {
namespace {

constexpr int64_t kMostBlock = 256;
constexpr int64_t kPageWords = 1024;
constexpr int64_t kCacheWays = 8;
constexpr int64_t kMacsWorthAThread = 1'000'000;

constexpr std::array<std::pair<const char*, int64_t Tiling::*>, 8> kMembers = {{
    {"rows_per_tile", &Tiling::rows_per_tile},
    {"vectors_per_tile", &Tiling::vectors_per_tile},
    {"row_threads", &Tiling::row_threads},
    {"column_threads", &Tiling::column_threads},
    {"row_block", &Tiling::row_block},
    {"column_block", &Tiling::column_block},
    {"unroll", &Tiling::unroll},
    {"prefetch", &Tiling::prefetch},
}};

std::vector<int64_t> thread_counts(int64_t threads) {
  std::vector<int64_t> counts;
  for (const int64_t count : up_to(threads)) {
    if (threads % count == 0 || (count & (count - 1)) == 0) counts.push_back(count);
  }
  return counts;
}

// The smallest block size on the ladder that cuts `units` into as many blocks as the largest one up
// to `limit` does. Blocks are evened out, so any size between those two gives the same kernel.
int64_t plain_block(int64_t units, int64_t limit) {
  static const std::vector<int64_t> sizes = ladder(1, kMostBlock);
  const int64_t blocks =
      ceil_div(units, *(std::upper_bound(sizes.begin(), sizes.end(), limit) - 1));
  return *std::find_if(sizes.begin(), sizes.end(),
                       [&](int64_t size) { return ceil_div(units, size) == blocks; });
}

// Up to the first that holds all of `units`.
std::vector<int64_t> block_sizes(int64_t units) {
  return ladder(1, plain_block(units, kMostBlock));
}

// One step of a register tile, on a core that starts two multiply-adds or two loads a cycle and
// finishes a multiply-add in four. A load takes a little of the other resources even when hidden.
double tile_cycles(int64_t rows, int64_t vectors, double step_cost) {
  if (rows == 0 || vectors == 0) return 0;
  const auto products = static_cast<double>(rows * vectors) * step_cost;
  const auto loads = static_cast<double>(rows + vectors);
  return std::max({products / 2, loads / 2, 4.0}) + 0.05 * loads +
         0.1 * static_cast<double>(vectors);
}

}  // namespace

Tiling Tiling::of(const Config& config) {
  Tiling tiling;
  for (const auto& [knob, member] : kMembers) tiling.*member = number(config, knob);
  if (config.contains(kInterleave)) tiling.interleave = number(config, kInterleave);
  return tiling;
}

Config Tiling::config() const {
  Config config;
  for (const auto& [knob, member] : kMembers) config[knob] = this->*member;
  if (interleave) config[kInterleave] = *interleave;
  return config;
}

Tiler::Tiler(const Grid& grid, const Target& target, const Arithmetic& arithmetic)
    : grid_(grid),
      isa_(&isa_named(target.isa)),
      arithmetic_(arithmetic),
      threads_(target.threads),
      least_threads_(least_threads()) {}

bool Tiler::fits_registers(int64_t rows, int64_t vectors) const {
  if (arithmetic_.pairs_rows) return round_up(rows, 2) * (vectors + 1) + 2 <= isa_->registers;
  if (rows > grid_.most_rows || vectors > most_vectors()) return false;
  vectors = arithmetic_.registers_for(vectors);
  return rows * vectors * grid_.sums_each +
             (rows == 1             ? 0
              : grid_.holds_vectors ? vectors
                                    : 1) +
             (arithmetic_.holds_rows ? rows + 1 : 1) + arithmetic_.spare_registers <=
         isa_->registers;
}

int64_t Tiler::most_vectors() const { return std::min(grid_.most_vectors, grid_.panels(lanes())); }

int64_t Tiler::own_row_units(const Tiling& tiling) const {
  const int64_t units = grid_.row_units(tiling.rows_per_tile);
  const int64_t share = ceil_div(grid_.runs * units, tiling.row_threads);
  return grid_.spanning ? share : std::min(units, share);
}

int64_t Tiler::own_panels(const Tiling& tiling) const {
  const int64_t panels = grid_.panels(panel_columns(tiling));
  const int64_t share = ceil_div(grid_.groups * panels, tiling.column_threads);
  return grid_.spanning ? share : std::min(panels, share);
}

Tiling Tiler::balanced(Tiling tiling) const {
  tiling.row_block = even_block(own_row_units(tiling), tiling.row_block);
  tiling.column_block = even_block(own_panels(tiling), tiling.column_block);
  return tiling;
}

GridSide Tiler::row_side(const Tiling& tiling) const {
  return grid_.lines > 0 ? GridSide{grid_.runs, grid_.lines}
                         : GridSide{grid_.runs, grid_.rows, tiling.rows_per_tile};
}

GridSide Tiler::column_side(const Tiling& tiling) const {
  return {grid_.groups, grid_.panels(lanes()), tiling.vectors_per_tile};
}

TaskGrid Tiler::tasks(const Tiling& tiling) const {
  return {row_side(tiling), column_side(tiling), tiling.row_threads, tiling.column_threads};
}

int64_t Tiler::least_threads() const {
  int64_t most = 1;
  for (const int64_t rows : thread_counts(threads_)) {
    for (const int64_t columns : thread_counts(threads_)) {
      if (rows * columns <= threads_ && rows <= grid_.runs * grid_.row_units(1) &&
          columns <= grid_.groups * grid_.panels(lanes())) {
        most = std::max(most, rows * columns);
      }
    }
  }
  return std::clamp<int64_t>(grid_.macs / kMacsWorthAThread, 1, most / 2 + 1);
}

Config Tiler::config(Tiling tiling) const {
  const auto plain = [](int64_t units, int64_t limit) {
    return plain_block(units, limit >= units ? kMostBlock : limit);
  };
  tiling.row_block = plain(own_row_units(tiling), tiling.row_block);
  tiling.column_block = plain(own_panels(tiling), tiling.column_block);
  tiling.interleave = arithmetic_.interleaving(*isa_);
  return tiling.config();
}

// A constraint on shared knobs. Its Tiling has the values of `knobs`, and no others.
struct Tiler::Rule {
  std::vector<std::string> knobs;
  const char* reason;
  bool (*holds)(const Tiler&, const Tiling&);
};

const std::vector<Tiler::Rule>& Tiler::rules() {
  static const std::vector<Rule> all = {
      {{"rows_per_tile", "vectors_per_tile"},
       "the sums, a row of weights and the inputs must fit the vector registers",
       [](const Tiler& self, const Tiling& t) {
         return self.fits_registers(t.rows_per_tile, t.vectors_per_tile);
       }},
      {{"row_threads", "column_threads"},
       "the split must be within the target's threads, and for a large workload use most of them",
       [](const Tiler& self, const Tiling& t) {
         return t.threads() <= self.threads_ && t.threads() >= self.least_threads_;
       }},
      {{"rows_per_tile", "row_threads"},
       "there must be rows for a whole tile, and some for every thread",
       [](const Tiler& self, const Tiling& t) {
         return t.rows_per_tile <= self.grid_.rows &&
                t.row_threads <= self.grid_.runs * self.grid_.row_units(t.rows_per_tile);
       }},
      {{"vectors_per_tile", "column_threads"},
       "there must be columns for every thread",
       [](const Tiler& self, const Tiling& t) {
         return t.column_threads <= self.grid_.groups * self.grid_.panels(self.panel_columns(t));
       }},
      {{"rows_per_tile", "row_threads", "row_block"},
       "the next smaller block must not cut a thread's rows the same way",
       [](const Tiler& self, const Tiling& t) {
         return plain_block(self.own_row_units(t), t.row_block) == t.row_block;
       }},
      {{"vectors_per_tile", "column_threads", "column_block"},
       "the next smaller block must not cut a thread's columns the same way",
       [](const Tiler& self, const Tiling& t) {
         return plain_block(self.own_panels(t), t.column_block) == t.column_block;
       }},
  };
  return all;
}

Space Tiler::space(std::vector<Knob> own, const std::vector<std::string>& shaping,
                   const Variants& tilers) {
  const Tiler& first = tilers.begin()->second;
  int64_t rows = 1;
  int64_t row_units = 1;
  int64_t vectors = 1;
  int64_t panels = 1;
  for (const auto& [values, tiler] : tilers) {
    rows = std::max(rows, tiler.grid_.rows);
    row_units = std::max(row_units, tiler.own_row_units({}));
    vectors = std::max(vectors, tiler.most_vectors());
    panels = std::max(panels, tiler.grid_.blocks_columns ? tiler.own_panels({}) : 1);
  }
  std::vector<int64_t> prefetches = up_to(first.grid_.most_prefetch);
  prefetches.insert(prefetches.begin(), 0);
  own.insert(own.begin(),
             {number_knob("rows_per_tile", up_to(std::min(first.grid_.most_rows, rows))),
              number_knob("vectors_per_tile", up_to(vectors)),
              number_knob("row_threads", thread_counts(first.threads_)),
              number_knob("column_threads", thread_counts(first.threads_)),
              number_knob("row_block", block_sizes(row_units)),
              number_knob("column_block", block_sizes(panels)), number_knob("unroll", {1, 2, 4}),
              number_knob("prefetch", prefetches)});
  const auto interleaves = [](const auto& variant) {
    return variant.second.arithmetic_.interleaving(*variant.second.isa_).has_value();
  };
  if (std::ranges::any_of(tilers, interleaves)) own.push_back(number_knob(kInterleave, {0, 1}));
  // The space is walked in the order of its knobs, and every rule waits for these.
  std::stable_partition(own.begin(), own.end(), [&](const Knob& each) {
    return std::find(shaping.begin(), shaping.end(), each.name) != shaping.end();
  });

  const auto shared = std::make_shared<const Variants>(tilers);
  std::vector<Constraint> constraints;
  if (!shaping.empty()) {
    constraints.push_back({shaping, "the family must have this variant of its algorithm",
                           [shared](std::span<const int64_t> values) {
                             return shared->contains({values.begin(), values.end()});
                           }});
  }
  for (const Rule& rule : rules()) {
    std::vector<std::pair<int64_t Tiling::*, ptrdiff_t>> places;
    for (const auto& [name, member] : kMembers) {
      const auto at = std::find(rule.knobs.begin(), rule.knobs.end(), name);
      if (at != rule.knobs.end()) places.emplace_back(member, at - rule.knobs.begin());
    }
    const auto holds = [&rule, shared, places](std::span<const int64_t> values) {
      Tiling tiling;
      for (const auto& [member, place] : places) tiling.*member = values[place];
      const std::span<const int64_t> variant = values.subspan(rule.knobs.size());
      return rule.holds(shared->at({variant.begin(), variant.end()}), tiling);
    };
    constraints.push_back({rule.knobs, rule.reason, holds});
    for (const std::string& knob : shaping) constraints.back().knobs.push_back(knob);
  }
  return {std::move(own), std::move(constraints)};
}

std::vector<Knob> Tiler::knobs_of(const std::vector<std::string>& shaping, const Variants& tilers) {
  std::vector<Knob> knobs;
  for (size_t i = 0; i < shaping.size(); ++i) {
    std::set<int64_t> values;
    for (const auto& [variant, tiler] : tilers) values.insert(variant[i]);
    knobs.push_back(number_knob(shaping[i], {values.begin(), values.end()}));
  }
  return knobs;
}

double Tiler::steps_of_tile(const Tiling& tiling, int64_t words, int64_t overhead) const {
  // This has been measured only where there are 16 registers.
  const bool overlaps_next =
      isa_->registers == 16 && tiling.rows_per_tile * tiling.vectors_per_tile <= 8;
  if (overlaps_next && 2 * words <= kMostShortSteps * arithmetic_.depth_lanes && !grid_.ends_slowly)
    overhead -= 3;
  // Adding up each column's lanes takes shuffles.
  const int64_t folding =
      arithmetic_.depth_lanes > 1 ? 3 + arithmetic_.depth_lanes / most_vectors() : 0;
  return static_cast<double>(ceil_div(words, arithmetic_.depth_lanes) + overhead + folding);
}

double Tiler::cycles_per_step(const Tiling& tiling) const {
  const int64_t rows = tiling.rows_per_tile;
  const int64_t vectors = tiling.vectors_per_tile;
  const int64_t all_vectors = grid_.panels(lanes());
  const auto across = [&](int64_t height) {
    if (arithmetic_.pairs_rows) height = round_up(height, 2);
    const int64_t whole = all_vectors / vectors;
    return static_cast<double>(whole) *
               tile_cycles(height, arithmetic_.registers_for(vectors), arithmetic_.step_cost) +
           tile_cycles(height, arithmetic_.registers_for(all_vectors % vectors),
                       arithmetic_.step_cost);
  };
  const int64_t whole = grid_.rows / rows;
  const double matrix = static_cast<double>(whole) * across(rows) + across(grid_.rows % rows);
  const int64_t copies = grid_.runs * std::max<int64_t>(grid_.lines, 1) * grid_.groups;

  return matrix * static_cast<double>(copies) *
         TaskGrid::busiest_share(row_side(tiling), column_side(tiling), tiling.row_threads,
                                 tiling.column_threads);
}

std::vector<Tiling> Tiler::candidates(int64_t row_words, int64_t most_rows) const {
  // Rows that lie whole pages apart share one set of L1, and evict each other beyond its ways.
  if (row_words > 0 && row_words % kPageWords == 0) most_rows = std::min(most_rows, kCacheWays);
  std::set<std::pair<int64_t, int64_t>> splits;
  if (least_threads_ == 1) splits.emplace(1, 1);
  for (const int64_t count : thread_counts(threads_)) {
    if (threads_ % count == 0) splits.emplace(count, threads_ / count);
  }
  std::vector<Tiling> tilings;
  for (const auto& [row_threads, column_threads] : splits) {
    for (const int64_t vectors : up_to(most_vectors())) {
      Tiling best{1, vectors, row_threads, column_threads};
      for (Tiling other = best; other.rows_per_tile <= std::min(most_rows, grid_.rows) &&
                                fits_registers(other.rows_per_tile, vectors);
           ++other.rows_per_tile) {
        if (cycles_per_step(other) < cycles_per_step(best)) best = other;
      }
      tilings.push_back(best);
    }
  }
  // A split that leaves a thread without work stands for one with fewer threads, which it would
  // flatter.
  const auto leaves_idle = [&](const Tiling& each) {
    return each.row_threads > row_side(each).units() ||
           each.column_threads > column_side(each).units();
  };
  if (!std::ranges::all_of(tilings, leaves_idle)) std::erase_if(tilings, leaves_idle);
  return tilings;
}

std::vector<Tiling> Tiler::candidates_for(int64_t steps, int64_t row_words,
                                          int64_t most_rows) const {
  std::vector<Tiling> tilings = candidates(row_words, most_rows);
  const size_t largest = steps <= kMostShortSteps * arithmetic_.depth_lanes ? tilings.size() : 0;
  for (size_t i = 0; i < largest; ++i) {
    Tiling small = tilings[i];
    small.rows_per_tile = isa_->registers / 2 / small.vectors_per_tile;
    if (small.rows_per_tile < tilings[i].rows_per_tile) tilings.push_back(small);
  }
  return tilings;
}

std::vector<int64_t> up_to(int64_t most) {
  std::vector<int64_t> values;
  for (int64_t value = 1; value <= most; ++value) values.push_back(value);
  return values;
}

std::vector<int64_t> ladder(int64_t least, int64_t most) {
  std::set<int64_t> values = {most};
  for (int64_t power = 1; power < most; power *= 2) {
    for (const int64_t value : {power, power * 3 / 2}) {
      if (value >= least && value < most) values.insert(value);
    }
  }
  return {values.begin(), values.end()};
}

void vary_first(std::vector<Guess>& guesses, const Config& changes) {
  Guess other = {guesses.at(0).config, guesses[0].cycles * 1.001};
  for (const auto& [knob, value] : changes) other.config[knob] = value;
  guesses.push_back(std::move(other));
}

Knob loop_order_knob() { return {"loop_order", {"rows_outer", "columns_outer"}}; }

bool rows_are_outer(const Config& config) {
  return to_text(config.at("loop_order")) == "rows_outer";
}

}  // namespace hone::cpu
