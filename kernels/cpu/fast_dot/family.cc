#include "kernels/cpu/fast_dot/family.h"

#include <algorithm>

#include "kernels/compile/sources.h"
#include "kernels/cpu/any_rows.h"
#include "kernels/cpu/blueprint.h"
#include "kernels/space/number_rules.h"

namespace hone::cpu {
namespace {

// It needs 32 registers, and additions that take a broadcast from memory.
constexpr int64_t kLanes = 16;
constexpr int64_t kRegisters = 32;
constexpr int64_t kChunk = 3 * kLanes;  // See triples.h.
constexpr int64_t kMostChunks = 32;     // The errors of a longer block could pile up.
constexpr int64_t kMostVectors = 3;
constexpr int64_t kLeastColumns = 12;  // Below these, copying A costs more than is saved.
constexpr int64_t kLeastDepth = 16;

bool fits_registers(int64_t rows, int64_t vectors, bool embeds_broadcasts) {
  return (rows + 3) * vectors + (embeds_broadcasts ? 2 : 5) <= kRegisters;
}

// A workload as device.cc sees it.
struct FastDotPlan {
  explicit FastDotPlan(const Workload& workload) {
    if (const Conv* conv = workload.as<Conv>()) {
      take(*conv);
    } else {
      take(workload.get<Gemm>());
    }
    const auto least = workload.least.find(sample_key);
    rows = {(least != workload.least.end() ? least->second : samples) * rows_each,
            samples * rows_each};
    scales_input = product_of(workload).scales_input(workload);
  }

  void take(const Conv& conv) {
    sample_key = "n";
    samples = conv.n;
    rows_each = conv.out_pixels();
    matrices = conv.groups;
    n = conv.k / conv.groups;
    k = conv.c / conv.groups * conv.taps();
    gathers_windows = !conv.is_pointwise();
    distances = {{"TAPS", conv.taps()},
                 {"A_MATRIX", conv.c / conv.groups},
                 {"B_MATRIX", n * k},
                 {"C_MATRIX", n},
                 {"MATRIX_CHANNELS", n},
                 {"B_TRANSPOSED", 1},
                 {"IN_PITCH", conv.input_pitch()},
                 {"B_PITCH", k},
                 {"OUT_PITCH", conv.output_pitch()}};
    add_shape(conv, distances);
  }

  void take(const Gemm& gemm) {
    samples = gemm.m;
    matrices = gemm.batch;
    n = gemm.n;
    k = gemm.k;
    a_transposed = gemm.a == StorageA::km;
    const bool is_nk = gemm.b == StorageB::nk;
    const Shape a = gemm.in_pitch.empty() ? Shape{gemm.m * k, k} : gemm.in_pitch;
    const Shape b = gemm.weights_pitch.empty() ? Shape{n * k, is_nk ? k : n} : gemm.weights_pitch;
    const Shape c = gemm.out_pitch.empty() ? Shape{gemm.m * n, n} : gemm.out_pitch;
    distances = {{"TAPS", 1},
                 {"A_MATRIX", a.front()},
                 {"IN_PITCH", a.back()},
                 {"B_MATRIX", b.front()},
                 {"B_PITCH", b.back()},
                 {"B_TRANSPOSED", is_nk},
                 {"C_MATRIX", c.front()},
                 {"OUT_PITCH", c.back()},
                 {"MATRIX_CHANNELS", 0},
                 {"OUT_CHANNELS", n}};
  }

  int64_t vectors() const { return ceil_div(n, kLanes); }
  int64_t chunks() const { return ceil_div(k, kChunk); }

  std::string sample_key = "m";
  int64_t samples = 1;
  int64_t rows_each = 1;
  RowRange rows;
  int64_t matrices = 1;
  int64_t n = 1;
  int64_t k = 1;
  bool a_transposed = false;
  bool gathers_windows = false;
  bool scales_input = false;
  Constants distances;
};

// Counts in the unit of the other families' models, in which a plain multiply-add takes half a
// cycle. A step is bound by its arithmetic, by its loads, or by its two dependent multiply-adds.
double tile_cycles(int64_t rows, int64_t vectors, int64_t steps) {
  if (vectors == 0) return 0;
  const auto sums = static_cast<double>(rows * vectors);
  const double loads = 3 * sums + 6 * static_cast<double>(vectors) + 4;
  return (std::max({sums, loads / 3.5, 4.0}) + 1.5) * static_cast<double>(steps) + 3 * sums + 25;
}

// Long blocks of the depth save passes over the output. Short ones keep a tile's rows in L1, which
// leaves more of the core's requests for an operand that comes from main memory.
int64_t usual_chunks(const Target& target, const FastDotPlan& plan) {
  if (plan.a_transposed) return std::clamp<int64_t>(plan.vectors(), 2, 8);
  const int64_t shorter = std::min(plan.rows.most, plan.n);
  const int64_t longer = std::max(plan.rows.most, plan.n);
  return shorter <= 48 && kWordBytes * longer * plan.k > 24 * target.l2_bytes ? 4 : 24;
}

Guess guess_for(const Workload& workload, const Target& target, const FastDotPlan& plan,
                int64_t vectors, bool embeds_broadcasts) {
  const int64_t rows = plan.rows.middle();
  int64_t most_rows = std::min(kMostRows, plan.rows.most);
  while (!fits_registers(most_rows, vectors, embeds_broadcasts)) --most_rows;
  const int64_t tiles = ceil_div(rows, most_rows);
  const int64_t height = ceil_div(rows, tiles);
  const int64_t threads = usual_threads(target, workload.macs());
  const int64_t panels = ceil_div(plan.vectors(), vectors);
  const bool weights_stay = 4 * plan.n * plan.k <= target.l2_bytes / 2;
  // Threads that part the columns each copy all of A.
  const bool splits_rows = plan.matrices * tiles >= threads && (4 * rows >= plan.n || weights_stay);

  const int64_t chunks = even_block(plan.chunks(), usual_chunks(target, plan));
  const int64_t blocks = ceil_div(plan.chunks(), chunks);
  // A block of tiles fills a quarter of L2, and so does a block of panels.
  const int64_t room = target.l2_bytes / 4 / (kWordBytes * chunks * kChunk);
  int64_t row_block = plan.a_transposed ? room / 2 / kLanes : weights_stay ? 1 : room / height;
  // It is worth twice that to pass over B only once.
  if (!weights_stay && tiles <= 2 * row_block) row_block = 2 * tiles;
  const int64_t steps = ceil_div(plan.k, 3 * blocks);
  const int64_t whole = plan.vectors() / vectors;
  const double products = static_cast<double>(tiles * blocks) *
                          (static_cast<double>(whole) * tile_cycles(height, vectors, steps) +
                           tile_cycles(height, plan.vectors() % vectors, steps));
  // A transposed A is copied in whole vectors, whatever the height of a tile.
  const double copying = plan.a_transposed ? static_cast<double>(4 * tiles * plan.k)
                                           : static_cast<double>(rows * plan.k) / kLanes *
                                                     (plan.gathers_windows ? 6 : 4) +
                                                 static_cast<double>(rows * blocks * 15);
  const auto share = [&](int64_t units) {
    return static_cast<double>(ceil_div(units, threads)) / static_cast<double>(units);
  };
  const double own = splits_rows ? (products + copying) * share(plan.matrices * tiles)
                                 : products * share(panels) + copying;
  // Each thread reads its columns of B and its rows of A from beyond L2 at least once.
  const int64_t words = plan.k * (splits_rows ? plan.n + rows / threads : plan.n / threads + rows);
  const double cycles =
      static_cast<double>(plan.matrices) * (own + static_cast<double>(words) / 32) +
      (threads > 1 ? 6000 : 0);
  return {{{"rows_per_tile", plan.rows.least == plan.rows.most ? height : most_rows},
           {"vectors_per_tile", vectors},
           {"embeds_broadcasts", embeds_broadcasts},
           {"threads", threads},
           {"split_rows_from", splits_rows ? 1 : plan.rows.most + 1},
           {"row_block", row_block},
           {"column_block", weights_stay ? panels : room / (vectors * kLanes)},
           {"depth_block", chunks * kChunk},
           {"prefetch", weights_stay ? kNothing : kNextBlock},
           {"prefetch_input", 4 * rows * plan.k > target.l2_bytes / 2}},
          cycles * (is_zen4(target) && embeds_broadcasts ? 1 : 1.6)};
}

class FastDotFamily final : public ProductFamily {
 public:
  std::string name() const override { return "fast_dot"; }
  bool runs_on(BackendId backend) const override { return backend == BackendId::cpu; }
  bool takes_strides() const override { return true; }
  bool scales_inputs() const override { return true; }
  bool takes_ranges() const override { return true; }
  bool has_plain_sums() const override { return false; }

  std::optional<std::string> refusal(const Workload& workload,
                                     const Target& target) const override {
    if (isa_named(target.isa).lanes != kLanes) return "AVX-512";
    if (workload.dtype != DataType::f32 || workload.out != Element::f32 ||
        workload.weights != Weights::constant)
      return "dtype=f32 and weights=const";
    const Conv* conv = workload.as<Conv>();
    if (conv != nullptr &&
        (conv->transposed || conv->layout != Layout::nhwc || conv->changes_layout))
      return "a gemm, or a conv from and to nhwc";
    const FastDotPlan plan(workload);
    if (workload.least.size() > workload.least.count(plan.sample_key) ||
        (workload.has_ranges() && conv == nullptr && (plan.a_transposed || plan.matrices > 1)))
      return "no range but one of images, or of the rows of one matrix with a=mk";
    if (plan.scales_input && (plan.gathers_windows || plan.matrices > 1))
      return "a scale only for a pointwise conv";
    if (plan.n < kLeastColumns || plan.k < kLeastDepth ||
        plan.chunks() > kMostChunks * longest_chain(workload) / 2) {
      return fmt::format("at least {} outputs in a group, each a sum of {} to {} products",
                         kLeastColumns, kLeastDepth,
                         kChunk * kMostChunks * longest_chain(workload) / 2);
    }
    return std::nullopt;
  }

  Space space(const Workload& workload, const Target& target) const override {
    const FastDotPlan plan(workload);
    // The blocks' sums make a chain too.
    std::vector<int64_t> depths = ladder(ceil_div(2 * plan.chunks(), longest_chain(workload)),
                                         std::min(kMostChunks, plan.chunks()));
    for (int64_t& depth : depths) depth *= kChunk;
    return {
        {number_knob("rows_per_tile", up_to(std::min(kMostRows, plan.rows.most))),
         number_knob("vectors_per_tile", up_to(std::min(kMostVectors, plan.vectors()))),
         number_knob("embeds_broadcasts", {0, 1}), threads_knob(target, workload.macs()),
         split_rows_knob(target, plan.rows),
         number_knob("row_block", ladder(1, std::min<int64_t>(ceil_div(plan.rows.most, 4), 64))),
         number_knob("column_block", ladder(1, std::min<int64_t>(plan.vectors(), 64))),
         number_knob("depth_block", depths), number_knob("prefetch", {kNothing, kNextBlock}),
         number_knob("prefetch_input", plan.gathers_windows ? Shape{0} : Shape{0, 1})},
        {{{"rows_per_tile", "vectors_per_tile", "embeds_broadcasts"},
          "the sums, three rows of weights and the inputs must fit the vector registers",
          [](auto values) { return fits_registers(values[0], values[1], values[2] != 0); }}}};
  }

  std::vector<Guess> guesses(const Workload& workload, const Target& target) const override {
    const FastDotPlan plan(workload);
    std::vector<Guess> guesses;
    // Other cores load fewer broadcasts in a cycle.
    for (const int64_t vectors : up_to(std::min(kMostVectors, plan.vectors())))
      guesses.push_back(guess_for(workload, target, plan, vectors, is_zen4(target)));
    if (!is_zen4(target)) return {guesses.back()};
    guesses = fastest(guesses, 2);
    vary_first(guesses, {{"prefetch_input", 1 - number(guesses[0].config, "prefetch_input")}});
    vary_first(guesses, {{"depth_block", number(guesses[0].config, "depth_block") / 2}});
    if (number(guesses[0].config, "threads") > 1) {
      const bool splits_rows = number(guesses[0].config, "split_rows_from") == 1;
      vary_first(guesses, {{"split_rows_from", splits_rows ? plan.rows.most + 1 : 1}});
    } else {
      vary_first(guesses, {{"threads", 2}});
    }
    return guesses;
  }

  Program generate(const Workload& workload, const Target& target,
                   const Config& config) const override {
    const FastDotPlan plan(workload);
    const Arithmetic arithmetic = Arithmetic::plain(workload, isa_named(target.isa));
    const int64_t height = number(config, "rows_per_tile");
    const int64_t chunks = even_block(plan.chunks(), number(config, "depth_block") / kChunk);
    const int64_t depth = std::min(plan.k, chunks * kChunk);
    const int64_t row_block =
        std::min(number(config, "row_block"), ceil_div(plan.rows.most, height));
    const int64_t tile_floats =
        2 * kLanes + chunks * kChunk * (plan.a_transposed ? kLanes : height);
    const int64_t window_floats =
        plan.gathers_windows || plan.scales_input ? chunks * kChunk + kLanes : 0;
    const int64_t scratch = (row_block * tile_floats + height * window_floats) * kWordBytes;
    const int64_t panel_rows = round_up(plan.k, 3) + 3 * ceil_div(plan.k, depth);

    Regions packed;
    packed.take((plan.matrices * panel_rows * plan.vectors() + 1) * kLanes * kWordBytes);
    Constants constants = plan.distances;
    constants.insert(
        {{"N", plan.n},
         {"K", plan.k},
         {"MATRICES", plan.matrices},
         {"ROWS_EACH", plan.rows_each},
         {"A_TRANSPOSED", plan.a_transposed},
         {"GATHERS_WINDOWS", plan.gathers_windows},
         {"SCALES_INPUT", plan.scales_input},
         {"ROW_BLOCK", row_block},
         {"COLUMN_BLOCK", std::min(number(config, "column_block"),
                                   ceil_div(plan.vectors(), number(config, "vectors_per_tile")))},
         {"DEPTH_BLOCK", depth},
         {"TILE_FLOATS", tile_floats},
         {"WINDOW_FLOATS", window_floats},
         {"SCRATCH_BYTES", scratch},
         {"PARAMETER_BYTES", parameter_bytes(workload)},
         {"PARAMETERS_AT", packed.take(parameter_bytes(workload))},
         {"LANES_ARE_PIXELS", 0},
         {"TRANSPOSES_OUTPUT", 0},
         {"SPLIT_K", 1}});
    add_size(workload, plan.sample_key, "SAMPLES", plan.samples, constants);
    add_types(workload, constants);
    add_arithmetic(arithmetic, target, constants);
    const TaskGrid tasks = add_row_tasks(plan.rows, config, constants);
    Program program{.code = code_of("kernels/cpu/fast_dot/device.cc", std::move(constants),
                                    arithmetic.features),
                    .pack = {{"hone_pack", entry_arguments(workload, Stage::pack)}},
                    .run = {tasks.launch("hone_run", entry_arguments(workload, Stage::run))},
                    .workload = workload};
    add_buffers(program, packed.bytes(), scratch * number(config, "threads"));
    return program;
  }
};

}  // namespace

const Family& fast_dot_family() {
  static const FastDotFamily family;
  return family;
}

}  // namespace hone::cpu
