// The form without TMA, which gathers any windows. A block has one tile, and its warpgroups make
// the copies between their products.
#pragma once

#define BUSY_STAGES 1

#include "kernels/gpu/device/pipeline.h"
// This builds on it.
#include "kernels/cuda/hopper/warpgroup.h"

template <bool SumsInputs>
INLINE void multiply_block(const Block& block, Word ring, const Output& output) {
  const int warpgroup = uniform(thread_number() / 128);
  WarpgroupTile tile = {};
  pin_sums(tile);
  UNROLL_BY(1) for (Index number = 0; number < block.tiles; ++number) {
    await_tile(&block, number);
    fence_async_proxy();
    synchronise();
    multiply_stage<SumsInputs>(tile, warpgroup, ring, number % STAGES);
    refill(&block, number);
    wgmma_wait<BUSY_STAGES>();
  }
  wgmma_wait<0>();
  pin_sums(tile);
  write_tile(tile, warpgroup, block, output);
}

extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS_PER_SM)
    multiply(const Word* input, const Word* weights, OUTPUT_PARAMETERS) {
  Block block;
  open_block(&block, input + INPUT_AT, weights, shared_memory());
  const Word ring = open_ring(shared_memory());
  const Output output = open_output(OUTPUT_ARGUMENTS);
  if (kMaySumInputs && wants_input_sums(packed)) return multiply_block<true>(block, ring, output);
  multiply_block<false>(block, ring, output);
}
