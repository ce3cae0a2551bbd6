// A convolution seen as products of matrices, one for each "part": a GEMM of the batch, a group and
// a phase. A row is an output pixel, a column is an output channel, and the steps are the words of
// the taps that the phase meets. No such matrix exists in memory: a kernel gathers its tiles.
//
// Both sides are read as words, GROUP_WORDS to a tap. These kernels bring tensors into that form:
//
//   stage_input    [image][pixel][group][word], unless the input lies so already
//   pack_weights   a matrix for each batch and group, whose steps are [tap][word]
//
// Either way, pixels lie PIXEL_WORDS apart and images IMAGE_WORDS, and columns COLUMN_WORDS and the
// weights of a batch BATCH_WORDS. With READS_KN, COLUMN_WORDS is the distance of the weights' rows.
#pragma once

#include "kernels/gpu/device/convolution.h"

#define COLUMNS GROUP_OUT

typedef struct {
  Index batch, group, steps;
  Index phase[3], first_tap[3], taps[3];
} Part;

typedef struct {
  Index at;  // Of the word that a shift of zero would read.
  Index origin[3];
  Index image, pixel;  // Of the output; the pixel is negative past the end of a short phase.
} Row;

typedef struct {
  bool exists;
  Index input, weight, tap;
  Index shift[3];
} Step;

// The taps of a phase lie so far apart.
INLINE Index tap_step(int axis) {
  return axis == 0 ? TAP_STEP_D : axis == 1 ? TAP_STEP_H : TAP_STEP_W;
}

INLINE Part part_numbered(Index number) {
  Part part;
  part.steps = GROUP_WORDS;
  UNROLL_ALL for (int i = 2; i >= 0; --i) {
    const Axis axis = axis_numbered(i);
    part.phase[i] = take(&number, phases_of(axis));
    part.first_tap[i] = 0;
    while (part.first_tap[i] < axis.filter && !links(axis, part.phase[i], part.first_tap[i]))
      ++part.first_tap[i];
    part.taps[i] = CEIL_DIV(axis.filter - part.first_tap[i], tap_step(i));
    part.steps *= part.taps[i];
  }
  part.group = take(&number, GROUPS);
  part.batch = BATCH > 1 ? number : 0;
  return part;
}

INLINE Row row_of(const Part* part, Index number) {
  Index place[3];
  UNROLL_ALL for (int i = 2; i >= 0; --i) place[i] =
      ROWS == places_of(axis_numbered(2)) ? (i == 2 ? number : 0)
                                          : take(&number, places_of(axis_numbered(i)));
  Row row;
  row.image = IMAGES > 1 ? number : part->batch;
  row.at = 0;
  row.pixel = 0;
  bool exists = true;
  UNROLL_ALL for (int i = 0; i < 3; ++i) {
    const Axis axis = axis_numbered(i);
    const Index out = output_of(axis, part->phase[i], place[i]);
    exists = exists && (!TRANSPOSED || out < axis.out);
    row.origin[i] = origin_of(axis, place[i]);
    row.at = row.at * axis.in + row.origin[i];
    row.pixel = row.pixel * axis.out + out;
  }
  row.at = row.image * IMAGE_WORDS + row.at * PIXEL_WORDS + part->group * GROUP_WORDS;
  if (!exists) row.pixel = -1;
  return row;
}

INLINE Step step_of(const Part* part, Index number) {
  Step step;
  step.exists = number < part->steps;
  const Index word = TAPS > 1 ? take(&number, GROUP_WORDS) : number;
  Index tap[3];
  UNROLL_ALL for (int i = 2; i >= 0; --i) tap[i] =
      part->first_tap[i] + (TAPS > 1 ? take(&number, most(part->taps[i], 1)) : 0) * tap_step(i);
  step.input = 0;
  step.tap = 0;
  UNROLL_ALL for (int i = 0; i < 3; ++i) {
    const Axis axis = axis_numbered(i);
    step.shift[i] = shift_of(axis, part->phase[i], tap[i]);
    step.input = step.input * axis.in + step.shift[i];
    step.tap = step.tap * axis.filter + tap[i];
  }
  step.input = step.input * PIXEL_WORDS + word;
  step.weight = step.tap * GROUP_WORDS + word;
  return step;
}

INLINE bool reads(const Row* row, const Step* step) {
  bool inside = step->exists;
  UNROLL_ALL for (int i = 0; i < 3; ++i) inside &=
      holds(axis_numbered(i), row->origin[i] + step->shift[i]);
  return inside;
}

INLINE Index column_at(const Part* part, Index column) {
  return part->batch * BATCH_WORDS + weight_at(part->group * GROUP_OUT + column, 0, COLUMN_WORDS);
}

#if STAGES_INPUT
// A thread for each LOAD_WORDS, in the order that the input lies in.
KERNEL(ITEM_THREADS) stage_input(GLOBAL const Unit* input, GLOBAL Word* workspace) {
  Index item = item_number();
  if (item >= BATCH * IMAGES * IN_PIXELS * (PIXEL_WORDS / LOAD_WORDS)) return;
  Index pixel = INPUT_CHANNELS_FIRST ? take(&item, IN_PIXELS) : 0;
  const Index word = take(&item, GROUP_WORDS / LOAD_WORDS) * LOAD_WORDS;
  const Index group = take(&item, GROUPS);
  if (!INPUT_CHANNELS_FIRST) pixel = take(&item, IN_PIXELS);
  UNROLL_ALL for (int i = 0; i < LOAD_WORDS; ++i) {
    const Index first = (word + i) * PER_WORD;
    workspace[INPUT_AT + (item * IN_PIXELS + pixel) * PIXEL_WORDS + group * GROUP_WORDS + word +
              i] = gather_word(input + pixel_at(item, pixel), CHANNEL_STRIDE,
                               group * GROUP_IN + first, GROUP_IN - first);
  }
}
#endif

// A thread for each word.
KERNEL(ITEM_THREADS) pack_weights(GLOBAL const Unit* weights, GLOBAL Word* words) {
  Index item = item_number();
  if (item >= BATCH * OUT_CHANNELS * TAPS * GROUP_WORDS) return;
#ifdef ZEROS_AT
  if (item < GROUP_WORDS) words[ZEROS_AT + item] = 0;  // A tap of padding.
#endif
  const Index word = take(&item, GROUP_WORDS);
  const Index tap = take(&item, TAPS);
  words[weight_at(item, tap * GROUP_WORDS + word, TAPS * GROUP_WORDS)] =
      filter_word(weights, item / OUT_CHANNELS, item % OUT_CHANNELS, tap, word);
}
