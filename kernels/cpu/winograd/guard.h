// The guard keeps each output as exact as its own window allows: verdicts.h finds those that
// Winograd's algorithm would spoil, and plain_sums.h computes them again.
#pragma once

#include "kernels/cpu/device/blocks.h"
#include "kernels/cpu/device/epilogue.h"
#if GUARDED
#include "kernels/cpu/winograd/plain_sums.h"
#endif

namespace {

#if GUARDED
// Holds the verdicts on one block of patches in scratch.
class Guard {
 public:
  HONE_INLINE Guard(const Input* input, const void* weights, Word* scratch)
      : input_(input),
        weights_(static_cast<const float*>(weights)),
        traits_(DYNAMIC != 0 ? survey_filters(weights_)
                             : read(reinterpret_cast<const FilterTraits*>(weights_ + kTraitsAt))),
        verdicts_(reinterpret_cast<Verdict*>(scratch + VERDICTS_AT)),
        floors_(scratch + FLOORS_AT) {}

  static void pack(float* packed) {
    if constexpr (DYNAMIC == 0)
      write(reinterpret_cast<FilterTraits*>(packed + kTraitsAt), survey_filters(packed));
  }

  // `row` is the patch's place in its block.
  HONE_INLINE void judge(Index patch, Index row, Range sets) {
    floors_[row] = judge_patch(input_, Corner::numbered(patch), sets, traits_,
                               verdicts_ + row * (sets.end - sets.begin));
  }
  HONE_INLINE float floor(Index row) const { return floors_[row]; }

  HONE_INLINE void redo(Range patches, Range sets, Range outputs, const Output& output) const {
    for (Index set = sets.begin; set < sets.end; ++set) {
      PlainSums sums(
          input_, weights_, output, set,
          {max(0, outputs.begin - set * kSetOut), min(kSetOut, outputs.end - set * kSetOut)});
      for (Index row = 0; row < patches.end - patches.begin; ++row)
        sums.add(patches.begin + row, verdicts_[row * (sets.end - sets.begin) + set - sets.begin]);
      sums.flush();
    }
  }

 private:
  const Input* input_;
  const float* weights_;
  FilterTraits traits_;
  Verdict* verdicts_;
  float* floors_;
};
#else
// Sums of integers are exact, and need no guard.
struct Guard {
  Guard(const Input*, const void*, Word*) {}
  static void pack(Weight*) {}
  static void judge(Index, Index, Range) {}
  static float floor(Index) { return -__builtin_inff(); }
  static void redo(Range, Range, Range, const Output&) {}
};
#endif

}  // namespace
