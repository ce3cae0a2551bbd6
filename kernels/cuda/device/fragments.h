// Takes the tensor cores' sums to the output. The including file has a Block, and FRAGMENTS, how
// many of 16 rows by 8 columns a warp has side by side. With lane = 4g + t:
//
//   sums[0] and sums[1] are row g at columns 2t and 2t + 1; sums[2] and sums[3] are row g + 8
#pragma once

#define ROW_SUMS (2 * FRAGMENTS)
#define COLUMN_OF(i) ((i) / 2 * 8 + (i) % 2)
#define RUN 2

#include "kernels/gpu/device/rows.h"

// Word i of lane t becomes word t of lane i, among the four lanes of a row.
INLINE void transpose_in_row(Word (&words)[4]) {
  UNROLL_ALL for (int step = 0; step < 4; ++step) {
    const int bit = 1 + step / 2;
    const int low = step % 2 * (3 - bit);
    const bool is_upper = (thread_number() & bit) != 0;
    const Word theirs = from_lane_across(is_upper ? words[low] : words[low + bit], bit);
    words[low] = is_upper ? theirs : words[low];
    words[low + bit] = is_upper ? words[low + bit] : theirs;
  }
}

// A pair of narrow results is too little for a store. So the lanes of a row trade their pairs of
// four fragments, and each stores the eight columns of one. The residual comes the other way.
INLINE void write_traded(const Sum* sums, bool exists, const Row& row, const Block* block,
                         const Output* output, Index column) {
  constexpr int kPairBytes = RESULT_BYTES < 4 ? 2 * RESULT_BYTES : 4;
  const int lane = thread_number() % 4;
  UNROLL_ALL for (int first = 0; first < FRAGMENTS; first += 4) {
    const Index own = column + (first + lane) * 8;
    const bool stores = exists && (COLUMNS % BLOCK_COLUMNS == 0 || own < COLUMNS);
    const Index at = output_at(row.image, row.pixel, block->part.group * GROUP_OUT + own);
    Word stored[4] = {};
    Word pairs[4] = {};
    if (HAS_RESIDUAL) {
      if (stores) read_bytes(stored, output->residual + at, 4 * kPairBytes);
      UNROLL_ALL for (int i = 0; i < 4; ++i) pairs[i] = element_in(stored, i, kPairBytes);
      transpose_in_row(pairs);
    }
    UNROLL_ALL for (int i = 0; i < 4; ++i) {
      const Word added = pairs[i];
      UNROLL_ALL for (int half = 0; half < 2; ++half) {
        put_element(
            pairs + i, half, kPairBytes / 2,
            finish(output, sums[2 * (first + i) + half], element_in(&added, half, kPairBytes / 2),
                   channel_of(block, column + (first + i) * 8 + 2 * lane + half)));
      }
    }
    transpose_in_row(pairs);
    UNROLL_ALL for (int i = 0; i < 4; ++i) put_element(stored, i, kPairBytes, pairs[i]);
    if (stores) write_bytes(output->results + at, stored, 4 * kPairBytes);
  }
}

// `sums` has the four of each fragment, and `inputs` those of the inputs alone. The whole warp
// calls this, with its first row and column in the block.
INLINE void write_fragments(const Sum* sums, const Sum* inputs, const Block* block,
                            const Output* output, int first_row, int first_column) {
  const int lane = thread_number() % 32;
  UNROLL_ALL for (int half = 0; half < 2; ++half) {
    Sum own[ROW_SUMS];
    UNROLL_ALL for (int i = 0; i < ROW_SUMS; ++i) own[i] = sums[i / 2 * 4 + 2 * half + i % 2];
    const int number = first_row + 8 * half + lane / 4;
    // A wide tile has no registers to keep its channels' scales for the second half. After a
    // shuffle, the compiler cannot tell that they are the same, and loads them again.
    if (PER_WORD == 4 && FRAGMENTS > 16) first_column = 8 * from_lane_across(first_column / 8, 1);
    const int column = first_column + lane % 4 * 2;
    if (RESULT_BYTES < 4 && FRAGMENTS % 4 == 0 && STORES(8)) {
      Row row;
      const bool exists = open_row(&row, own, inputs[2 * half], block, output, number, column);
      write_traded(own, exists, row, block, output, block->first_column + first_column);
    } else {
      write_row(own, inputs[2 * half], block, output, number, column);
    }
  }
}
