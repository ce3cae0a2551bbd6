// The form with TMA. Blocks stay on their multiprocessors, and take every GRID-th tile:
//
//   one thread of the last warpgroup    waits until a stage is empty, and has the copy engine fill
//   it the other warpgroups                wait until it is full, multiply it, and give it back
//
// So a tile's first stages arrive while the one before is written out. The blocks of a cluster have
// tiles one below the other. Each fetches its share of their columns, for all of them.
//
// The engine gives zeros for whatever lies outside a tensor, be it padding or past an end.
#pragma once

struct Block {
  Part part;
  Index split, first_row, first_column, first_tile, tiles;
  const Word* weights;
};

#include "kernels/cuda/hopper/warpgroup.h"
#include "kernels/gpu/device/raster.h"

// A stage has steps of one tap only.
constexpr Index kTapTiles = CEIL_DIV(GROUP_WORDS, DEPTH_BLOCK);
constexpr Index kBlocks = BATCH * GROUPS * SPLIT_K * TILES_DOWN * TILES_ACROSS;

// This is a place in the ring, with the barriers of its stage.
struct Cursor {
  Word ring;
  int stage;
  Word lap;  // It is the parity of the times round.
};

INLINE Word full_barrier(const Cursor& at) {
  return at.ring + kOnesAt + kOnesBytes + 16 * at.stage;
}
INLINE Word empty_barrier(const Cursor& at) { return full_barrier(at) + 8; }
INLINE void advance(Cursor& at) {
  const bool wraps = at.stage == STAGES - 1;
  at.stage = wraps ? 0 : at.stage + 1;
  at.lap ^= wraps ? 1 : 0;
}

// A wait of 4 to 9 seconds ends the kernel with an error, where it would else hang the GPU.
INLINE void await_phase(Word barrier, Word parity) {
  if (barrier_try(barrier, parity)) return;
  const Word start = slow_clock();
  while (!barrier_try(barrier, parity)) {
    if (slow_clock() - start >= 2) trap();
  }
}

INLINE Block block_numbered(Index number, const Word* weights) {
  Block block;
  place_block(&block, number);
  share_tiles(&block, TAPS * kTapTiles);
  block.weights = weights;
  return block;
}

INLINE void copy_rows(const TensorMap& input, const Block& block, const Row& row, const Step& step,
                      int word, Word to, Word barrier) {
  word += block.part.group * GROUP_WORDS;
  int corner[3];
  unsigned short tap[3];
  UNROLL_ALL for (int i = 0; i < 3; ++i) {
    corner[2 - i] = row.origin[i] - axis_numbered(i).pad;
    tap[2 - i] = step.shift[i] + axis_numbered(i).pad;
  }
  WINDOW_AXES > 0 ? copy_windows<WINDOW_AXES>(to, input, barrier, word, corner, row.image, tap)
                  : copy_box<false>(to, input, barrier, word, block.first_row, block.part.batch, 0);
}

INLINE void copy_columns(const TensorMap& weights, const Block& block, int tap, int word, Word to,
                         Word barrier) {
  constexpr int kShare = BLOCK_COLUMNS / CLUSTER;
  const int first = block_number() % CLUSTER * kShare;
  const int matrix = block.part.batch * GROUPS + block.part.group;
  UNROLL_ALL for (int own = first; own < first + kShare; own += COLUMNS_ACROSS ? 64 : kShare) {
    const int column = block.first_column + own;
    copy_box<(CLUSTER > 1)>(to + own * 4 * DEPTH_BLOCK, weights, barrier,
                            COLUMNS_ACROSS ? column / 2 : word, COLUMNS_ACROSS ? 0 : tap,
                            COLUMNS_ACROSS ? 2 * word : column, matrix);
  }
}

INLINE void produce(const TensorMap& input, const TensorMap& weights, Word ring) {
  // At first the phase before a barrier's first counts as over, so every stage is empty.
  Cursor at = {ring, 0, 1};
  UNROLL_BY(1) for (Index number = block_number(); number < kBlocks; number += GRID) {
    const Block block = block_numbered(number, nullptr);
    const Row row = row_of(&block.part, block.first_row);
    UNROLL_BY(1) for (Index tile = 0; tile < block.tiles; ++tile, advance(at)) {
      Index tap = block.first_tile + tile;
      const int word = take(&tap, kTapTiles) * DEPTH_BLOCK;
      const Word to = ring + at.stage * kStageBytes;
      await_phase(empty_barrier(at), at.lap);
      barrier_expect(full_barrier(at), kStageBytes);
      copy_rows(input, block, row, step_of(&block.part, tap * GROUP_WORDS), word, to,
                full_barrier(at));
      copy_columns(weights, block, tap, word, to + BLOCK_ROWS * 4 * DEPTH_BLOCK, full_barrier(at));
    }
  }
  // A block must not end while the others of its cluster have yet to arrive at its barriers.
  UNROLL_BY(1)
  for (int i = 0; CLUSTER > 1 && i < STAGES; ++i, advance(at))
    await_phase(empty_barrier(at), at.lap);
}

// Each warp tells each block whose copies come to the stage.
INLINE void give_back(const Cursor& at) {
  if (const int lane = thread_number() % 32; lane < CLUSTER)
    barrier_arrive(empty_barrier(at), lane);
}

template <bool SumsInputs>
INLINE void consume(int warpgroup, Word ring, const Word* weights, const Output& output) {
  Cursor at = {ring, 0, 0};
  UNROLL_BY(1) for (Index number = block_number(); number < kBlocks; number += GRID) {
    const Block block = block_numbered(number, weights);
    WarpgroupTile tile = {};
    pin_sums(tile);
    Cursor last = at;
    UNROLL_BY(1) for (Index done = 0; done < block.tiles; ++done, last = at, advance(at)) {
      await_phase(full_barrier(at), at.lap);
      multiply_stage<SumsInputs>(tile, warpgroup, ring, at.stage);
      wgmma_wait<1>();
      if (done > 0) give_back(last);
    }
    wgmma_wait<0>();
    if (block.tiles > 0) give_back(last);
    pin_sums(tile);
    write_tile(tile, warpgroup, block, output);
  }
}

#if CLUSTER > 1
#define IN_CLUSTERS __cluster_dims__(CLUSTER, 1, 1)
#else
#define IN_CLUSTERS
#endif

extern "C" __global__ void IN_CLUSTERS __launch_bounds__(THREADS, BLOCKS_PER_SM)
    multiply(TENSOR_MAP input_map, TENSOR_MAP weights_map, const Word* weights, OUTPUT_PARAMETERS) {
  const Word ring = open_ring(shared_memory());
  if (thread_number() < STAGES) {
    const Cursor at = {ring, thread_number(), 0};
    barrier_init(full_barrier(at), 1);
    barrier_init(empty_barrier(at), 4 * WARPGROUPS * CLUSTER);
    fence_barrier_init();
    fence_async_proxy();
  }
  CLUSTER > 1 ? synchronise_cluster() : synchronise();

  const int warpgroup = uniform(thread_number() / 128);
  if (warpgroup == WARPGROUPS) {
#if CONSUMER_REGISTERS > 0
    shrink_registers<PRODUCER_REGISTERS>();
#endif
    if (thread_number() % 128 == 0) produce(input_map, weights_map, ring);
  } else {
#if CONSUMER_REGISTERS > 0
    grow_registers<CONSUMER_REGISTERS>();
#endif
    const Output output = open_output(OUTPUT_ARGUMENTS);
    if (kMaySumInputs && wants_input_sums(packed))
      return consume<true>(warpgroup, ring, weights, output);
    consume<false>(warpgroup, ring, weights, output);
  }
}
