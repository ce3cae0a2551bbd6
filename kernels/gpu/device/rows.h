// Takes a thread's sums of one row to the output. The including file has a Block, ROW_SUMS, their
// number, COLUMN_OF(i), how far each is from the thread's first column, and RUN, how many of them
// lie side by side.
//
// For bytes and bits the dot product is not yet the sum that the workload asks for. The terms that
// complete it are those of cpu/device/corrections.h. The offsets follow the packed weights as
// [tap, then all taps][batch][channel].
//
// With SPLIT_K the sums wait in the workspace, and `add_splits` adds them in a fixed order.
#pragma once

#include "kernels/gpu/device/epilogue.h"

// Whether the correction needs the sum of a row's inputs.
INLINE bool wants_input_sums(GLOBAL const Word* packed) {
  return PER_WORD == 32 ? BIT_MODE != kAnd
                        : HAS_ZERO_POINTS && parameter(packed, kAnyWeightZero) != 0;
}

INLINE Index channel_of(const Block* block, Index column) {
  return block->part.group * GROUP_OUT +
         (COLUMNS % BLOCK_COLUMNS == 0 ? column : least(column, COLUMNS - 1));
}

#if HAS_OFFSETS
// A thread for each channel.
KERNEL(ITEM_THREADS) pack_offsets(GLOBAL Word* words, GLOBAL const Word* packed) {
  const Index item = item_number();
  if (item >= BATCH * OUT_CHANNELS) return;
  Word total = 0;
  for (Index tap = 0; tap < TAPS; ++tap) {
    Word sum = 0;
    for (Index word = 0; word < GROUP_WORDS; ++word)
      sum = dot_words(ONES, words[weight_at(item, tap * GROUP_WORDS + word, TAPS * GROUP_WORDS)],
                      sum);
    Word offset = BIT_MODE == kXor ? sum : GROUP_IN - 2 * sum;
    if (HAS_ZERO_POINTS)
      offset = parameter(packed, kInputZero) *
               (GROUP_IN * parameter(packed, WEIGHT_ZEROS_AT + item % OUT_CHANNELS) - sum);
    words[OFFSETS_AT + tap * BATCH * OUT_CHANNELS + item] = offset;
    total += offset;
  }
  words[OFFSETS_AT + TAPS * BATCH * OUT_CHANNELS + item] = total;
}

INLINE void add_offsets(Sum* sums, const Block* block, const Row* row, Index column) {
  const Step first = step_of(&block->part, 0);
  const Step last = step_of(&block->part, (TAPS - 1) * GROUP_WORDS);
  const bool meets_all = !TRANSPOSED && reads(row, &first) && reads(row, &last);
  UNROLL_BY(1) for (Index at = 0; at < (meets_all ? 1 : block->part.steps); at += GROUP_WORDS) {
    const Step step = step_of(&block->part, at);
    if (!reads(row, &step)) continue;
    GLOBAL const Word* offsets =
        block->weights + OFFSETS_AT +
        ((meets_all ? TAPS : step.tap) * BATCH + block->part.batch) * OUT_CHANNELS;
    UNROLL_ALL for (int i = 0; i < ROW_SUMS; ++i) sums[i] +=
        READ(offsets + channel_of(block, column + COLUMN_OF(i)));
  }
}
#endif

INLINE void correct(Sum* sums, Sum inputs, const Block* block, GLOBAL const Word* packed,
                    Index column) {
  UNROLL_ALL for (int i = 0; i < ROW_SUMS; ++i) {
    if (PER_WORD == 32) {
      const Sum mixed = sums[i] + sums[i] - inputs;
      sums[i] = BIT_MODE == kMixed ? mixed : BIT_MODE == kXor ? -mixed : mixed + mixed;
    } else {
      sums[i] -=
          inputs * parameter(packed, WEIGHT_ZEROS_AT + channel_of(block, column + COLUMN_OF(i)));
    }
  }
}

// Completes the sums of a row, unless it lies past the end. `number` and `column` count within the
// block.
INLINE bool open_row(Row* row, Sum* sums, Sum inputs, const Block* block, const Output* output,
                     Index number, Index column) {
  number += block->first_row;
  column += block->first_column;
  *row = row_of(&block->part, number);
  if ((ROWS % BLOCK_ROWS != 0 && number >= ROWS) || (TRANSPOSED && row->pixel < 0)) return false;
  if (wants_input_sums(output->packed)) correct(sums, inputs, block, output->packed, column);
#if HAS_OFFSETS
  if (block->split == 0) add_offsets(sums, block, row, column);
#endif
  return true;
}

#define STORES(count) (SPLIT_K == 1 && COLUMNS % (count) == 0 && WRITES_RUNS(count))
#define STORE_WIDTH                \
  (RUN % 8 == 0 && STORES(8)   ? 8 \
   : RUN % 4 == 0 && STORES(4) ? 4 \
   : RUN % 2 == 0 && STORES(2) ? 2 \
                               : 1)

INLINE void write_row(Sum* sums, Sum inputs, const Block* block, const Output* output, Index number,
                      Index column) {
  Row row;
  if (!open_row(&row, sums, inputs, block, output, number, column)) return;
  column += block->first_column;
  UNROLL_ALL for (int i = 0; i < ROW_SUMS; i += STORE_WIDTH) {
    if (COLUMNS % BLOCK_COLUMNS != 0 && column + COLUMN_OF(i) >= COLUMNS) continue;
    const Index channel = block->part.group * GROUP_OUT + column + COLUMN_OF(i);
    if (SPLIT_K > 1) {
      output->workspace[SUMS_AT + block->split * OUTPUTS +
                        output_number(row.image, row.pixel, channel)] = bits_of_sum(sums[i]);
    } else {
      write_run(output, sums + i, STORE_WIDTH, output_at(row.image, row.pixel, channel), channel);
    }
  }
}

#if SPLIT_K > 1
// A thread for each output.
KERNEL(ITEM_THREADS) add_splits(OUTPUT_PARAMETERS) {
  const Output output = open_output(OUTPUT_ARGUMENTS);
  const Index at = item_number();
  if (at >= OUTPUTS) return;
  Sum sum = 0;
  UNROLL_ALL for (int split = 0; split < SPLIT_K; ++split) sum +=
      sum_of_bits(READ(workspace + SUMS_AT + split * OUTPUTS + at));
  write_numbered(&output, sum, at);
}
#endif
