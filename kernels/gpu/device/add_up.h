// Joins the sums that DEPTH_THREADS threads, which lie DEPTH_STRIDE apart, have each a part of. A
// thread has HELD for each of BLOCK_ROWS, and `parts` room for those of all THREADS.
#pragma once

// The order is fixed, and the thread whose `depth` is 0 ends up with the totals.
INLINE void add_up(Sum (*sums)[HELD], int depth, LOCAL Word* parts) {
  parts += thread_number();
  UNROLL_BY(1) for (int gap = DEPTH_THREADS / 2; gap > 0; gap /= 2) {
    UNROLL_ALL for (int i = 0; i < BLOCK_ROWS * HELD; ++i) {
      if (depth >= gap && depth < 2 * gap)
        parts[i * THREADS] = bits_of_sum(sums[i / HELD][i % HELD]);
    }
    synchronise();
    UNROLL_ALL for (int i = 0; i < BLOCK_ROWS * HELD; ++i) {
      if (depth < gap)
        sums[i / HELD][i % HELD] += sum_of_bits(parts[i * THREADS + gap * DEPTH_STRIDE]);
    }
  }
}
