#include "kernels/cuda/hopper/warpgroups.h"

#include <algorithm>
#include <cmath>

#include "kernels/cuda/architecture.h"
#include "kernels/cuda/hopper/tensor_maps.h"

namespace hone::cuda {
namespace {

using gpu::real;
using gpu::up_to;

constexpr int64_t kWarpgroup = 128;
constexpr int64_t kRegisters = 65536;
constexpr int64_t kProducerRegisters = 40;
// A multiprocessor has so much shared memory, of which the driver keeps some for each block.
constexpr int64_t kSharedMemory = 228 << 10;
constexpr int64_t kReservedBytes = 1024;
constexpr int64_t kOnesBytes = 256;  // This is as in warpgroup.h.

const std::vector<int64_t> kBlockColumns = {16, 32, 64, 128, 192, 256};
const std::vector<int64_t> kDepthBlocks = {8, 16, 32};
const std::vector<std::string> kBlockKnobs = {
    "tma",     "warpgroups", "rows_per_warpgroup", "block_columns", "blocks_per_sm", "depth_block",
    "cluster", "stages"};

}  // namespace

// Its members go by kBlockKnobs.
struct Warpgroups::Block {
  int64_t tma = 0;
  int64_t warpgroups = 1;
  int64_t rows_each = 64;
  int64_t columns = 16;
  int64_t together = 1;
  int64_t depth = 8;
  int64_t cluster = 1;
  int64_t stages = 3;

  // The knobs after these keep the values above.
  static Block of(std::span<const int64_t> values) {
    Block block;
    for (size_t i = 0; i < values.size(); ++i) block.*members()[i] = values[i];
    return block;
  }
  static Block of(const Config& config) {
    Block block;
    for (size_t i = 0; i < kBlockKnobs.size(); ++i)
      block.*members()[i] = number(config, kBlockKnobs[i]);
    return block;
  }
  Config config() const {
    Config all;
    for (size_t i = 0; i < kBlockKnobs.size(); ++i) all[kBlockKnobs[i]] = this->*members()[i];
    return all;
  }
  static std::array<int64_t Block::*, 8> members() {
    return {&Block::tma,      &Block::warpgroups, &Block::rows_each, &Block::columns,
            &Block::together, &Block::depth,      &Block::cluster,   &Block::stages};
  }

  int64_t rows() const { return warpgroups * rows_each; }
  int64_t threads() const { return (warpgroups + tma) * kWarpgroup; }
  int64_t shared_bytes() const {
    return stages * ((rows() + columns) * depth * kWordBytes + 16) + kOnesBytes;
  }
  // Every thread starts with so many, of which a producer then gives most to the others.
  int64_t first_registers() const { return kRegisters / (threads() * together) / 8 * 8; }
  bool trades_registers() const { return tma != 0 && first_registers() < 255; }
  int64_t registers() const {
    if (!trades_registers()) return std::min<int64_t>(first_registers(), 255);
    return (first_registers() * (warpgroups + 1) - kProducerRegisters) / warpgroups / 8 * 8;
  }
};

Warpgroups::Warpgroups(const gpu::Matrices& matrices, const Workload& workload,
                       const Target& target)
    : Multiplier(matrices),
      target_(target),
      has_maps_(has_tensor_maps(gpu::Convolution(workload))),
      has_groups_(gpu::Convolution(workload).conv.groups > 1),
      sums_inputs_(workload.has_zero_points() || workload.dtype == DataType::b1) {}

// Without TMA a thread also keeps where its copies come from.
bool Warpgroups::has_registers(const Block& block) const {
  const int64_t sums = block.rows_each / 64 * (block.columns / 2 + (sums_inputs_ ? 4 : 0));
  return sums + (block.tma != 0 ? 56 : 96) <= block.registers();
}

// A stage that went past a group's channels would take in the next group's.
bool Warpgroups::can_copy(const Block& block) const {
  if (block.tma == 0) return block.cluster == 1;
  return (!has_groups_ || round_up(matrices_.tap_words, 4) % block.depth == 0) &&
         ceil_div(matrices_.rows, block.rows()) % block.cluster == 0;
}

bool Warpgroups::has_stages(const Block& block) {
  return (block.shared_bytes() + kReservedBytes) * block.together <= kSharedMemory;
}

Space Warpgroups::space(std::vector<Knob> own) const {
  own.insert(own.end(), {has_maps_ ? number_knob("tma", {0, 1}) : number_knob("tma", {0}),
                         number_knob("warpgroups", up_to({1, 2}, ceil_div(matrices_.rows, 64))),
                         number_knob("rows_per_warpgroup", up_to({64, 128}, matrices_.rows)),
                         number_knob("block_columns", up_to(kBlockColumns, matrices_.columns)),
                         number_knob("blocks_per_sm", {1, 2}),
                         number_knob("depth_block", up_to(kDepthBlocks, steps())),
                         number_knob("cluster", {1, 2}), number_knob("stages", {3, 4, 5, 6, 8}),
                         number_knob("raster", up_to({2, 4, 8, 16}, ceil_div(matrices_.rows, 64))),
                         number_knob("load_words", {4}), number_knob("split_k", splits())});
  const auto first = [](size_t count) {
    return std::vector(kBlockKnobs.begin(), kBlockKnobs.begin() + static_cast<int>(count));
  };
  return {
      std::move(own),
      {{first(5), "a thread's sums must fit its registers",
        [self = *this](auto values) { return self.has_registers(Block::of(values)); }},
       {first(7),
        "a cluster needs TMA and a tile of rows for each block, and TMA whole stages in a group",
        [self = *this](auto values) { return self.can_copy(Block::of(values)); }},
       {kBlockKnobs,
        fmt::format("the blocks' stages must fit {} KiB of shared memory", kSharedMemory >> 10),
        [](auto values) { return has_stages(Block::of(values)); }}}};
}

int64_t Warpgroups::count(const Block& block, int64_t splits) const {
  return matrices_.parts * ceil_div(matrices_.rows, block.rows()) *
         ceil_div(matrices_.columns, block.columns) * splits;
}

// A multiprocessor is bound by its tensor cores, by shared memory, by L2 or by waiting for a stage.
// While a block writes its tile, only another block can keep the tensor cores busy.
double Warpgroups::cycles(const Block& block, int64_t splits) const {
  const int64_t each = ceil_div(count(block, splits), std::max(target_.units, 1));
  const double together = real(std::min(each, block.together));
  const int64_t words = round_up(matrices_.tap_words, block.tma != 0 ? block.depth : 4);
  const int64_t tiles = ceil_div(ceil_div(matrices_.taps * words, block.depth), splits);

  const double products = real(block.rows() * block.columns * block.depth) / 1024;
  const double reads = real(block.rows() * (64 + block.columns) * block.depth) / 64 / 32;
  const double loads =
      (real(block.rows()) + real(block.columns) / real(block.cluster)) * real(block.depth + 4) / 12;
  const double upkeep =
      block.tma != 0 ? 20 : 100 + real((block.rows() + block.columns) * block.depth) / 64;
  const double wait = 700 / real(block.stages - (block.tma != 0 ? 1 : 2));
  const double stage =
      std::max({std::max(products, reads) + upkeep / together, loads, wait / together}) + loads / 8;
  const double ends = (block.tma != 0 ? 300 : 1000) + real(block.rows() * block.columns) / 12;
  return gpu::kLaunchCycles + (block.tma != 0 ? 1000 : 0) + real(200 * (block.cluster - 1)) +
         split_cycles(splits, target_) + real(each) * (stage * real(tiles) + ends / together);
}

Guess Warpgroups::best_pipeline(Block block) const {
  Guess best{{}, HUGE_VAL};
  for (const int64_t depth : up_to(kDepthBlocks, steps())) {
    block.depth = depth;
    for (block.stages = 6; block.stages > 3 && !has_stages(block);) --block.stages;
    for (block.cluster = 1; block.cluster <= 2 && has_stages(block) && can_copy(block);
         ++block.cluster) {
      for (const int64_t split : guessed_splits()) {
        const double total = cycles(block, split);
        if (total >= best.cycles) continue;
        best = {block.config(), total};
        best.config.insert({{"raster", 16}, {"load_words", 4}, {"split_k", split}});
      }
    }
    block.cluster = 1;
  }
  return best;
}

// There is one for each shape of tile, with TMA and without.
std::vector<Guess> Warpgroups::guesses() const {
  std::vector<Guess> guesses;
  for (int64_t tma = 0; tma <= (has_maps_ ? 1 : 0); ++tma) {
    for (const int64_t rows : up_to({64, 128, 256}, matrices_.rows)) {
      for (const int64_t columns : up_to(kBlockColumns, matrices_.columns)) {
        std::vector<Guess> alike;
        for (int64_t warpgroups = ceil_div(rows, 128);
             warpgroups <= std::min<int64_t>(rows / 64, 2); ++warpgroups) {
          for (const int64_t together : {1, 2}) {
            const Block block{tma, warpgroups, rows / warpgroups, columns, together};
            if (has_registers(block)) alike.push_back(best_pipeline(block));
          }
        }
        for (const Guess& guess : fastest(alike, 1)) {
          if (!guess.config.empty()) guesses.push_back(guess);
        }
      }
    }
  }
  return guesses;
}

void Warpgroups::launch(const Config& config, std::vector<std::string> arguments,
                        gpu::Blueprint& blueprint) const {
  const Block block = Block::of(config);
  int64_t grid = count(block, number(config, "split_k"));
  if (block.tma != 0)
    grid = std::min(
        grid, std::max<int64_t>(target_.units * block.together / block.cluster, 1) * block.cluster);
  blueprint.need_isa(kHopperOnly);
  blueprint.constants.insert(
      {{"ROWS", matrices_.rows},
       {"GROUP_WORDS", tap_words(config)},
       {"BLOCK_ROWS", block.rows()},
       {"THREADS", block.threads()},
       {"GRID", grid},
       {"PRODUCER_REGISTERS", kProducerRegisters},
       {"CONSUMER_REGISTERS", block.trades_registers() ? block.registers() : 0}});
  Launch launch{"multiply", std::move(arguments), {grid}, {block.threads()}, block.shared_bytes()};
  if (block.tma != 0) {
    launch.arguments.insert(launch.arguments.begin() + 2, std::string(launch.arguments[1]));
    launch.tensor_maps = tensor_maps_for(blueprint);
  }
  blueprint.run(std::move(launch));
}

}  // namespace hone::cuda
