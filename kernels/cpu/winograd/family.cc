#include "kernels/cpu/winograd/family.h"

#include <algorithm>
#include <array>

#include "kernels/cook_toom.h"
#include "kernels/cpu/blueprint.h"

namespace hone::cpu {
namespace {

constexpr int64_t kFilter = 3;
constexpr std::array<int64_t, 3> kTiles = {2, 4, 6};

int64_t points_of(int64_t tile) { return (tile + kFilter - 1) * (tile + kFilter - 1); }

// About three times what deep layers measure.
double expected_error(int64_t tile) { return tile == 2 ? 3e-6 : tile == 4 ? 2e-5 : 6e-5; }

int64_t patches_of(const Conv& conv, int64_t tile) {
  return conv.n * ceil_div(conv.out(conv.axes[0]), tile) * ceil_div(conv.out(conv.axes[1]), tile);
}

Tiler tiler_of(const Conv& conv, const Target& target, int64_t tile) {
  return {{.rows = patches_of(conv, tile), .columns = conv.k, .macs = Workload{conv}.macs()},
          target};
}

// An odd number of cache lines, so that the points of a patch fall into different cache sets.
int64_t point_stride(int64_t floats) { return (ceil_div(floats, 16) | 1) * 16; }

Guess guess_for(const Workload& workload, const Target& target, int64_t tile, Tiling tiling) {
  const Conv& conv = *workload.conv();
  const Tiler tiler = tiler_of(conv, target, tile);
  const int64_t points = points_of(tile);
  const int64_t weight_floats = points * conv.c * conv.k / tiling.column_threads;
  const bool weights_stay = weight_floats * 4 < target.l2_bytes * 2 / 3;

  // Weights that fit L2 stay there beside small blocks. Others pass once for each block, so the
  // blocks are as large as L2 allows.
  const int64_t tile_bytes =
      points * tiling.rows_per_tile * (conv.c + tiler.panel_columns(tiling)) * 4;
  const int64_t room = weights_stay ? target.l2_bytes / 4 : target.l2_bytes * 3 / 4;
  tiling.row_block = std::max<int64_t>(1, room / tile_bytes);
  tiling.unroll = 2;
  tiling.prefetch = !weights_stay;
  Config config = tiler.config(tiling);
  config["tile"] = tile;

  const int64_t passes = weights_stay ? 0 : ceil_div(tiler.own_row_units(tiling), tiling.row_block);
  const double streaming = static_cast<double>(passes * weight_floats) / 4;
  const double products =
      tiler.cycles_per_step(tiling) * static_cast<double>(points * (conv.c + 4));
  const int64_t vectors =
      ceil_div(conv.c, tiler.lanes()) + ceil_div(conv.k, tiler.lanes() * tiling.column_threads);
  int64_t transforms = ceil_div(patches_of(conv, tile), tiling.row_threads) * vectors * points * 6;
  if (workload.weights == Weights::dynamic) transforms += weight_floats * 2;
  return {config,
          std::max(products, streaming) + 0.25 * std::min(products, streaming) +
              static_cast<double>(transforms) + fork_cycles(tiling),
          expected_error(tile)};
}

class WinogradFamily : public Family {
 public:
  std::string name() const override { return "winograd"; }
  Backend backend() const override { return Backend::cpu; }

  std::optional<std::string> refusal(const Workload& workload) const override {
    if (workload.dtype != DataType::f32) return "dtype=f32";
    const Conv* conv = workload.conv();
    const auto suits = [](const Axis& axis) {
      return axis.filter == kFilter && axis.stride == 1 && axis.dilation == 1;
    };
    if (conv == nullptr || conv->transposed || conv->groups != 1 || conv->axes.size() != 2 ||
        !std::all_of(conv->axes.begin(), conv->axes.end(), suits)) {
      return "a conv with filter=3x3, stride=1, dilation=1 and groups=1";
    }
    return std::nullopt;
  }

  Space space(const Workload& workload, const Target& target) const override {
    std::map<int64_t, Tiler> tilers;
    for (const int64_t tile : kTiles)
      tilers.emplace(tile, tiler_of(*workload.conv(), target, tile));
    return Tiler::space({number_knob("tile", {kTiles.begin(), kTiles.end()})}, "tile", tilers);
  }

  std::vector<Guess> guesses(const Workload& workload, const Target& target) const override {
    std::vector<Guess> guesses;
    for (const int64_t tile : kTiles) {
      std::vector<Guess> of_tile;
      for (const Tiling& tiling : tiler_of(*workload.conv(), target, tile).candidates()) {
        of_tile.push_back(guess_for(workload, target, tile, tiling));
      }
      for (Guess& guess : fastest(of_tile, 3)) guesses.push_back(std::move(guess));
    }
    return guesses;
  }

  Program generate(const Workload& workload, const Target& target,
                   const Config& config) const override {
    const Conv& conv = *workload.conv();
    const int64_t tile = number(config, "tile");
    const Tiler tiler = tiler_of(conv, target, tile);
    const Tiling tiling = tiler.balanced(Tiling::of(config));
    const WinogradMatrices matrices = cook_toom(tile, kFilter);
    const int64_t points = points_of(tile);
    const int64_t patches = tiling.row_block * tiling.rows_per_tile;
    const int64_t v_patch = spread_stride(round_up(conv.c, tiler.lanes()));
    const int64_t m_patch = tiling.column_block * tiler.panel_columns(tiling);
    const int64_t v_point = point_stride(patches * v_patch);
    const int64_t m_point = point_stride(patches * m_patch);
    return make_program(workload, target,
                        {.main_file = "kernels/cpu/winograd/device.cc",
                         .tiling = tiling,
                         .constants = {{"TILE", tile},
                                       {"INPUT_MATRIX", matrices.input},
                                       {"FILTER_MATRIX", matrices.filter},
                                       {"OUTPUT_MATRIX", matrices.output},
                                       {"V_PATCH_STRIDE", v_patch},
                                       {"V_POINT_STRIDE", v_point},
                                       {"M_PATCH_STRIDE", m_patch},
                                       {"M_POINT_STRIDE", m_point},
                                       {"M_AT", points * v_point}},
                         .weight_floats = points * conv.c * round_up(conv.k, tiler.lanes()),
                         .scratch_floats = points * (v_point + m_point)});
  }
};

}  // namespace

const Family& winograd_family() {
  static const WinogradFamily family;
  return family;
}

}  // namespace hone::cpu
