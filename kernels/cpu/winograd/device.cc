// Winograd convolution on one to three axes. The output is cut into patches. Transformed, a patch
// has kPoints points, and each point is a GEMM of its own over a group's channels:
//
//   for each block of patches and block of panels
//     transform the inputs, unless they are there   V[point][patch][phase][input channel]
//     for each point                                M[point][patch][output channel] = V * U
//     transform M into the output, with the epilogue
//     for floats, redo with plain sums the outputs that guard.h does not trust
//
// A depth that is left direct joins the GEMM's reduction. The patches then come in runs along the
// depth, and V has a slot for each plane that a run reads.
//
// A "set" is a group, or as many narrow groups as share a vector; see grouped/device.cc for that.
//
// V and M are scratch meant to stay in L2.
#include "kernels/cpu/winograd/guard.h"
#include "kernels/cpu/winograd/patches.h"
#if LATE_FILTERS
#include "kernels/cpu/winograd/late_products.h"
#else
#include "kernels/cpu/winograd/early_products.h"
#endif

namespace {

void pack_weights(const Given* weights, Weight* packed, const Parameters& parameters, Index part,
                  Index parts) {
  pack_shares(weights, packed, parameters, part, parts);
  Guard::pack(packed);
}

void compute(const Input* input, const void* weights, const Output& output, Word* scratch,
             Index task) {
  Word* v = scratch;
  Word* m = scratch + M_AT;
  Index held_patch = -1;
  Range held_inputs = {};
  Guard guard(input, weights, scratch);
  using Rows = Side<1, kPatches / kRun * kRunTiles, ROW_BLOCK>;
  using Columns = Side<1, SETS * kSetPanels, COLUMN_BLOCK>;
  for_each_block<Rows, Columns, true>(task, [&](Range tiles, Range panels) {
    const Range patches = {first_patch(tiles.begin), first_patch(tiles.end)};
    const Range sets = {panels.begin / kSetPanels, ceil_div(panels.end, kSetPanels)};
    const Range inputs = {sets.begin * kSetIn, sets.end * kSetIn};
    const Range outputs = {Panel::numbered(panels.begin).channel(),
                           Panel::numbered(panels.end).channel()};
    if (held_patch != patches.begin || held_inputs.begin != inputs.begin ||
        held_inputs.end != inputs.end) {
      held_patch = patches.begin;
      held_inputs = inputs;
      const Index first = slot_of(patches.begin);
      for (Index slot = first; slot < slot_of(patches.end - 1) + kDirectTaps; ++slot) {
        const Corner corner = Corner::numbered<kCutD.patches() + kDirectTaps - 1>(slot);
        for (Index phase = 0; phase < kFilterPhases; phase += JOINED_PHASES) {
          transform_patch(input, corner, phase, inputs, *output.parameters,
                          v + (slot - first) * V_PATCH_STRIDE + phase * V_PHASE_STRIDE);
        }
        // A patch is judged once its last inputs are in the cache.
        if (const Index plane = slot % kRunSlots - (kDirectTaps - 1);
            plane >= 0 && slot >= first + kDirectTaps - 1) {
          const Index patch = slot / kRunSlots * kRun + plane;
          guard.judge(patch, patch - patches.begin, sets);
        }
      }
    }
    multiply_points(v, static_cast<const Word*>(weights), m, tiles, panels);
    for (Index patch = patches.begin; patch < patches.end; ++patch) {
      restore_patch(m + (patch - patches.begin) * M_PATCH_STRIDE, Corner::numbered(patch), outputs,
                    output, guard.floor(patch - patches.begin));
    }
    guard.redo(patches, sets, outputs, output);
  });
}

}  // namespace

#include "kernels/cpu/device/entries.h"
