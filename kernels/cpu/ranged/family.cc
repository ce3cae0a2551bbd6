#include "kernels/cpu/ranged/family.h"

#include <algorithm>

#include "kernels/cpu/ranged_windows.h"

namespace hone::cpu {
namespace {

// A workload as device.cc sees it.
struct RangedPlan : RangedWindows {
  RangedPlan(const Workload& workload, const Target& target)
      : RangedWindows(workload),
        arithmetic(Arithmetic::densest(workload, isa_named(target.isa))),
        steps(arithmetic.words(depth())),
        // A multiple of every height favours none, as a range does.
        tiler({.rows = rows.least == rows.most || rows.most <= kMostRowsOfARange ? rows.most : 840,
               .columns = columns()},
              target.with_threads(1), arithmetic) {}

  bool must_copy() const {
    const Axis& axis = conv.axes[0];
    return conv.layout == Layout::nchw || conv.transposed || conv.groups > 1 || axis.filter > 1 ||
           axis.pad_before + axis.pad_after > 0 || !arithmetic.reads_in_place(conv.c) ||
           !arithmetic.reads_in_place(conv.input_pitch());
  }

  Arithmetic arithmetic;
  int64_t steps;
  Tiler tiler;
};

bool must_copy_windows(const Workload& workload, const RangedPlan& plan) {
  const Gemm* gemm = workload.as<Gemm>();
  return plan.must_copy() || (gemm != nullptr && !gemm->in_pitch.empty() &&
                              !plan.arithmetic.reads_in_place(gemm->in_pitch[0]));
}

// Adds what says where a GEMM's B lies. A convolution has no such distances.
void add_weight_pitches(const Workload& workload, const RangedPlan& plan, Constants& constants) {
  const Gemm* gemm = workload.as<Gemm>();
  const int64_t units = workload.dtype == DataType::b1 ? ceil_div(plan.depth(), 8) : plan.depth();
  const bool is_nk = gemm != nullptr && gemm->b == StorageB::nk;
  Shape pitch = {gemm != nullptr ? units * gemm->n : 0, is_nk ? units : plan.columns()};
  if (gemm != nullptr && !gemm->weights_pitch.empty()) pitch = gemm->weights_pitch;
  constants.insert(
      {{"B_MATRIX", pitch.front()}, {"B_PITCH", pitch.back()}, {"B_TRANSPOSED", is_nk}});
}

class RangedFamily final : public ProductFamily {
 public:
  std::string name() const override { return "ranged"; }
  bool runs_on(BackendId backend) const override { return backend == BackendId::cpu; }
  bool takes_strides() const override { return true; }
  bool takes_ranges() const override { return true; }

  std::optional<std::string> refusal(const Workload& workload, const Target&) const override {
    if (!RangedWindows::serve(workload))
      return "a gemm with a range, or a conv whose length is one";
    const Gemm* gemm = workload.as<Gemm>();
    if (workload.dtype == DataType::b1 && (gemm == nullptr || gemm->a == StorageA::km))
      return "for dtype=b1 a gemm with a=mk";
    return std::nullopt;
  }

  Space space(const Workload& workload, const Target& target) const override {
    const RangedPlan plan(workload, target);
    const int64_t vectors = ceil_div(plan.columns(), plan.tiler.lanes());
    const bool writes_once = plan.conv.out_layout() == Layout::nchw;
    return {{number_knob("rows_per_tile", up_to(std::min(kMostRowsOfARange, plan.rows.most))),
             number_knob("vectors_per_tile", up_to(std::min<int64_t>(vectors, 8))),
             threads_knob(target, workload.macs()), split_rows_knob(target, plan.rows),
             number_knob("row_block", ladder(1, std::min<int64_t>(plan.rows.most, 128))),
             number_knob("column_block", ladder(1, std::min<int64_t>(vectors, 8))),
             writes_once ? number_knob("depth_block", {plan.steps})
                         : depth_knob(workload, 64, plan.steps),
             number_knob("unroll", {1, 2, 4}), number_knob("prefetch", {kNothing, kNextBlock}),
             copy_knob(must_copy_windows(workload, plan))},
            {{{"rows_per_tile", "vectors_per_tile"},
              "the sums, a row of weights and the inputs must fit the vector registers",
              [tiler = plan.tiler](auto values) {
                return tiler.fits_registers(values[0], values[1]);
              }}}};
  }

  std::vector<Guess> guesses(const Workload& workload, const Target& target) const override {
    const RangedPlan plan(workload, target);
    const int64_t threads = usual_threads(target, workload.macs());
    const bool weights_stay =
        plan.columns() * plan.steps * plan.arithmetic.weight_bytes <= target.l2_bytes / 4;
    std::vector<Guess> guesses;
    for (const Tiling& tiling : plan.tiler.candidates(0, kMostRowsOfARange)) {
      const Tiler middle({.rows = round_up(plan.rows.middle(), tiling.rows_per_tile),
                          .runs = plan.conv.n * plan.conv.groups * plan.phases(),
                          .columns = plan.columns()},
                         target.with_threads(1), plan.arithmetic);
      const double unpadded =
          static_cast<double>(plan.rows.middle()) /
          static_cast<double>(round_up(plan.rows.middle(), tiling.rows_per_tile));
      guesses.push_back({{{"rows_per_tile", tiling.rows_per_tile},
                          {"vectors_per_tile", tiling.vectors_per_tile},
                          {"threads", threads},
                          {"split_rows_from", weights_stay ? 16 : 128},
                          {"row_block", target.l2_bytes / 8 / plan.steps / tiling.rows_per_tile},
                          {"column_block", 1},
                          {"depth_block", std::min<int64_t>(plan.steps, 1024)},
                          {"unroll", 2},
                          {"prefetch", weights_stay ? kNothing : kNextBlock},
                          {"copy_input", 0}},
                         middle.cycles_per_step(tiling) * unpadded *
                             static_cast<double>(plan.steps + 4) / static_cast<double>(threads)});
    }
    guesses = fastest(guesses, 3);
    vary_first(guesses, {{"split_rows_from", plan.rows.most + 1}});
    vary_first(guesses, {{"prefetch", weights_stay ? kNextBlock : kNothing}});
    return guesses;
  }

  Program generate(const Workload& workload, const Target& target,
                   const Config& config) const override {
    const RangedPlan plan(workload, target);
    const int64_t lanes = plan.tiler.lanes();
    const bool is_dynamic = workload.weights == Weights::dynamic;
    const int64_t row_stride = spread_stride(round_up(plan.steps, 16));
    const int64_t height = number(config, "rows_per_tile");
    const int64_t copy_words = number(config, "copy_input") * row_stride *
                               std::min(plan.rows.most, number(config, "row_block") * height);
    const int64_t scratch =
        round_up((copy_words + number(config, "copy_input") * plan.depth()) * kWordBytes,
                 Regions::kLineBytes);
    const int64_t matrices =
        workload.as<Gemm>() != nullptr ? plan.conv.n : plan.conv.groups * plan.phases();
    const int64_t panel_rows = plan.steps + (plan.arithmetic.has_offsets ? 1 : 0);

    Regions packed;
    Regions workspace;
    (is_dynamic ? workspace : packed)
        .take(matrices * panel_rows * round_up(plan.columns(), lanes) *
              plan.arithmetic.weight_bytes);
    Constants constants = plan.constants(workload, target, plan.arithmetic);
    constants.insert(
        {{"N", plan.columns()},
         {"K", plan.depth()},
         {"DYNAMIC", is_dynamic},
         {"DEPTH_BLOCK", even_depth(plan.steps, number(config, "depth_block"))},
         {"COPY_ROW_STRIDE", row_stride},
         {"INTERLEAVE", plan.arithmetic.interleaving(isa_named(target.isa)).value_or(0)},
         {"WINDOW_AT", copy_words},
         {"PARAMETERS_AT", packed.take(parameter_bytes(workload))},
         {"SCRATCH_BYTES", scratch},
         {"SCRATCH_AT", workspace.take(scratch * number(config, "threads"))}});
    add_weight_pitches(workload, plan, constants);
    const TaskGrid tasks = add_row_tasks(plan.rows, config, constants);
    Program program{.code = code_of("kernels/cpu/ranged/device.cc", std::move(constants),
                                    plan.arithmetic.features),
                    .pack = {{"hone_pack", entry_arguments(workload, Stage::pack)}},
                    .workload = workload};
    const std::vector<std::string> arguments = entry_arguments(workload, Stage::run);
    if (is_dynamic) program.run.push_back(tasks.launch("hone_pack_weights", arguments));
    program.run.push_back(tasks.launch("hone_run", arguments));
    add_buffers(program, packed.bytes(), workspace.bytes());
    return program;
  }
};

}  // namespace

const Family& ranged_family() {
  static const RangedFamily family;
  return family;
}

}  // namespace hone::cpu
