#include "kernels/cpu/ranged_windows.h"

namespace hone::cpu {
namespace {

Conv as_pointwise(const Gemm& gemm) {
  return {.n = gemm.batch,
          .c = gemm.k,
          .k = gemm.n,
          .axes = {{.in = gemm.m}},
          .layout = gemm.a == StorageA::km ? Layout::nchw : Layout::nhwc,
          .changes_layout = gemm.a == StorageA::km,
          .in_pitch = gemm.in_pitch.empty() ? 0 : gemm.in_pitch.back(),
          .out_pitch = gemm.out_pitch.empty() ? 0 : gemm.out_pitch.back()};
}

const char* length_key(const Workload& workload) {
  return workload.as<Gemm>() != nullptr ? "m" : "in";
}

}  // namespace

bool RangedWindows::serve(const Workload& workload) {
  return workload.as<Gemm>() != nullptr ? workload.has_ranges() : workload.least.contains("in");
}

RangedWindows::RangedWindows(const Workload& workload)
    : conv(workload.as<Gemm>() != nullptr ? as_pointwise(workload.get<Gemm>())
                                          : workload.get<Conv>()) {
  Axis shortest = conv.axes[0];
  if (workload.least.contains(length_key(workload)))
    shortest.in = workload.least.at(length_key(workload));
  rows = {std::max<int64_t>(1, conv.out(shortest) / phases()),
          ceil_div(conv.out(conv.axes[0]), phases())};
}

Constants RangedWindows::constants(const Workload& workload, const Target& target,
                                   const Arithmetic& arithmetic) const {
  const Axis& axis = conv.axes[0];
  const Gemm* gemm = workload.as<Gemm>();
  const int64_t padding = axis.pad_before + axis.pad_after;
  const auto matrix = [&](Shape Gemm::*pitch) {
    return gemm != nullptr && (gemm->*pitch).size() == 2 ? (gemm->*pitch)[0] : 0;
  };
  Constants all = {{"IN_CHANNELS", conv.c},
                   {"OUT_CHANNELS", conv.k},
                   {"GROUPS", conv.groups},
                   {"TAPS", axis.filter},
                   {"PHASES", phases()},
                   {"TAP_STEP", tap_step()},
                   {"STRIDE", axis.stride},
                   {"DILATION", axis.dilation},
                   {"PAD", axis.pad_before},
                   {"TRANSPOSED", conv.transposed},
                   {"EXTRA", conv.transposed ? axis.reach() + axis.output_pad - padding
                                             : padding - axis.reach()},
                   {"PLANAR_INPUT", conv.layout == Layout::nchw},
                   {"PLANAR_OUTPUT", conv.out_layout() == Layout::nchw},
                   {"IN_PITCH", conv.input_pitch()},
                   {"OUT_PITCH", conv.output_pitch()},
                   {"IN_MATRIX", matrix(&Gemm::in_pitch)},
                   {"OUT_MATRIX", matrix(&Gemm::out_pitch)},
                   {"PARAMETER_BYTES", parameter_bytes(workload)},
                   {"LANES_ARE_PIXELS", 0},
                   {"TRANSPOSES_OUTPUT", 0},
                   {"SPLIT_K", 1}};
  add_size(workload, gemm != nullptr ? "batch" : "n", "IMAGES", conv.n, all);
  add_size(workload, length_key(workload), "LENGTH", axis.in, all);
  add_types(workload, all);
  add_arithmetic(arithmetic, target, all);
  return all;
}

}  // namespace hone::cpu
