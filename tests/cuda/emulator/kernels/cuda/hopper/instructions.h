// Stands in for the header of this name, with the units of hopper_units.h.
#pragma once

#ifndef __CUDA_ARCH_FEAT_SM90_ALL
#error "these instructions need sm_90a"
#endif

struct alignas(64) TensorMap {
  unsigned long opaque[16];
};
#define TENSOR_MAP const TensorMap

template <int Count>
INLINE void wgmma(Sum (&sums)[Count], unsigned long a, unsigned long b) {
  using hone::emulator::Operands;
  constexpr Operands kOperands = INPUT_TYPE == F16    ? Operands::f16
                                 : INPUT_TYPE == BF16 ? Operands::bf16
                                 : INPUT_TYPE == F32  ? Operands::tf32
                                 : INPUT_TYPE == B1   ? Operands::bits
                                                      : Operands::bytes;
  hone_machine->units->wgmma(
      {sums, 2 * Count, a, b, kOperands, SIGNED_INPUT, SIGNED_WEIGHTS, COLUMNS_ACROSS});
}

// This is what `.sync.aligned` asks of an instruction.
INLINE void meet_warp() { hone_machine->exchange(&hone_machine, 0); }

INLINE void wgmma_fence() {
  meet_warp();
  hone_machine->units->wgmma_fence();
}
INLINE void wgmma_commit() { hone_machine->units->wgmma_commit(); }
template <int Pending>
INLINE void wgmma_wait() {
  hone_machine->units->wgmma_wait(Pending);
  meet_warp();
}
INLINE void pin(Sum&) {}

INLINE int uniform(int number) {
  require(*static_cast<const int*>(hone_machine->exchange(&number, sizeof number)[0]) == number);
  return number;
}

INLINE void store_shared(Word address, Word word) {
  shared_memory()[(address - hone::emulator::kSharedStart) / 4] = word;
  hone_machine->units->note_write(address, 4);
}
INLINE void fence_async_proxy() { hone_machine->units->fence_async_proxy(); }

INLINE void barrier_init(Word barrier, int arrivals) {
  hone_machine->units->barrier_init(barrier, arrivals);
}
INLINE void fence_barrier_init() {}
INLINE void barrier_expect(Word barrier, int bytes) {
  hone_machine->units->barrier_arrive(barrier, hone_machine->rank, bytes);
}
INLINE void barrier_arrive(Word barrier, int rank) {
  hone_machine->units->barrier_arrive(barrier, rank, 0);
}
INLINE bool barrier_try(Word barrier, Word parity) {
  return hone_machine->units->barrier_try(barrier, parity);
}

template <bool Shared>
INLINE void copy_box(Word to, const TensorMap& map, Word barrier, int x, int y, int z, int w) {
  hone_machine->units->copy(
      {to, &map, barrier, false, 4, {x, y, z, w}, {}, Shared ? (1 << CLUSTER) - 1 : 0});
}

template <int Axes>
INLINE void copy_windows(Word to, const TensorMap& map, Word barrier, int channel,
                         const int (&corner)[3], int image, const unsigned short (&tap)[3]) {
  hone_machine->units->copy({to,
                             &map,
                             barrier,
                             true,
                             Axes + 2,
                             {channel, corner[0], corner[1], Axes == 3 ? corner[2] : image, image},
                             {tap[0], tap[1], tap[2]},
                             0});
}

INLINE void synchronise_cluster() { hone_machine->barrier(true); }

// A block never has more registers than it started with, and would wait for them for ever.
template <int Registers>
INLINE void shrink_registers() {
  static_assert(Registers >= 24 && Registers % 8 == 0);
  meet_warp();
}
template <int Registers>
INLINE void grow_registers() {
  constexpr int kAtFirst = 65536 / (THREADS * BLOCKS_PER_SM) / 8 * 8;
  static_assert(Registers >= kAtFirst && Registers <= 256 && Registers % 8 == 0 &&
                WARPGROUPS * Registers + PRODUCER_REGISTERS <= (WARPGROUPS + 1) * kAtFirst);
  meet_warp();
}

// Every wait of a sound kernel is over within a few turns for each stage.
INLINE Word slow_clock() { return hone_machine->turns / 1000; }
INLINE void trap() { hone_machine->trap("it has trapped itself"); }
