// The PTX of sm_90a, one instruction to a function. The tests' emulator replaces this file.
// Addresses in shared memory are those of shared_address().
#pragma once

// The driver encodes it, and a kernel takes it by value.
struct alignas(64) TensorMap {
  unsigned long opaque[16];
};
#define TENSOR_MAP const __grid_constant__ TensorMap

// The operands 0 and 1 of a wgmma are its descriptors, and its sums follow.
#define SUMS_4 "%2, %3, %4, %5"
#define SUMS_8 SUMS_4 ", %6, %7, %8, %9"
#define SUMS_16 SUMS_8 ", %10, %11, %12, %13, %14, %15, %16, %17"
#define SUMS_32 \
  SUMS_16 ", %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31, %32, %33"
#define SUMS_64                                                                        \
  SUMS_32                                                                              \
  ", %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, %48, %49, " \
  "%50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63, %64, %65"
#define SUMS_96                                                                        \
  SUMS_64                                                                              \
  ", %66, %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, %78, %79, %80, %81, " \
  "%82, %83, %84, %85, %86, %87, %88, %89, %90, %91, %92, %93, %94, %95, %96, %97"
#define SUMS_128                                                                               \
  SUMS_96                                                                                      \
  ", %98, %99, %100, %101, %102, %103, %104, %105, %106, %107, %108, %109, %110, %111, %112, " \
  "%113, "                                                                                     \
  "%114, %115, %116, %117, %118, %119, %120, %121, %122, %123, %124, %125, %126, %127, %128, " \
  "%129"
#define BIND_4(at) SUM(sums[at]), SUM(sums[(at) + 1]), SUM(sums[(at) + 2]), SUM(sums[(at) + 3])
#define BIND_8(at) BIND_4(at), BIND_4((at) + 4)
#define BIND_16(at) BIND_8(at), BIND_8((at) + 8)
#define BIND_32(at) BIND_16(at), BIND_16((at) + 16)
#define BIND_64(at) BIND_32(at), BIND_32((at) + 32)
#define BIND_96(at) BIND_64(at), BIND_32((at) + 64)
#define BIND_128(at) BIND_64(at), BIND_64((at) + 64)

#if FLOAT_SUMS
#define SUM "+f"
#else
#define SUM "+r"
#endif

// The depth is eight words for every type. The numbers at the end keep the sums, negate neither
// side, and say whether each side is transposed.
#if COLUMNS_ACROSS
#define TURNS_B "1"
#else
#define TURNS_B "0"
#endif
#if INPUT_TYPE == F16
#define WGMMA_TYPES "k16.f32.f16.f16"
#define WGMMA_FLAGS "1, 1, 1, 0, " TURNS_B
#elif INPUT_TYPE == BF16
#define WGMMA_TYPES "k16.f32.bf16.bf16"
#define WGMMA_FLAGS "1, 1, 1, 0, " TURNS_B
#elif INPUT_TYPE == F32
#define WGMMA_TYPES "k8.f32.tf32.tf32"
#define WGMMA_FLAGS "1, 1, 1"
#elif INPUT_TYPE == B1
#define WGMMA_TYPES "k256.s32.b1.b1.and.popc"
#define WGMMA_FLAGS "1"
#else
#define WGMMA_TYPES "k32.s32." INPUT_SIGN "8." WEIGHT_SIGN "8"
#define WGMMA_FLAGS "1"
#endif

// The four warps of a warpgroup start to add a product of 64 rows by `columns` to their sums.
#define DEFINE_WGMMA(columns, count)                                                        \
  INLINE void wgmma(Sum(&sums)[count], unsigned long a, unsigned long b) {                  \
    asm volatile("wgmma.mma_async.sync.aligned.m64n" #columns WGMMA_TYPES " {" SUMS_##count \
                 "}, %0, %1, " WGMMA_FLAGS ";"                                              \
                 : "+l"(a), "+l"(b), BIND_##count(0));                                      \
  }
DEFINE_WGMMA(8, 4)
DEFINE_WGMMA(16, 8)
DEFINE_WGMMA(32, 16)
DEFINE_WGMMA(64, 32)
DEFINE_WGMMA(128, 64)
DEFINE_WGMMA(192, 96)
DEFINE_WGMMA(256, 128)

INLINE void wgmma_fence() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
INLINE void wgmma_commit() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }
template <int Pending>
INLINE void wgmma_wait() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(Pending) : "memory");
}
// Keeps the compiler from moving a use of the sum across a fence or a wait.
INLINE void pin(Sum& sum) { asm volatile("" : SUM(sum)::"memory"); }

// This tells the compiler that a warp's lanes all have the same number.
INLINE int uniform(int number) { return __shfl_sync(~0U, number, 0); }

INLINE void store_shared(Word address, Word word) {
  asm volatile("st.shared.u32 [%0], %1;" ::"r"(address), "r"(word) : "memory");
}
// Only after this do wgmma and the copy engine see what the thread has written to shared memory.
INLINE void fence_async_proxy() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

INLINE void barrier_init(Word barrier, int arrivals) {
  asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(barrier), "r"(arrivals) : "memory");
}
INLINE void fence_barrier_init() {
  asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
}
// It arrives, and has the phase wait for so many bytes of copies too.
INLINE void barrier_expect(Word barrier, int bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(barrier), "r"(bytes)
               : "memory");
}
// It arrives at the barrier of the cluster's block with this rank.
INLINE void barrier_arrive(Word barrier, int rank) {
  if (CLUSTER == 1) {
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(barrier) : "memory");
  } else {
    asm volatile("mapa.shared::cluster.u32 %0, %0, %1;" : "+r"(barrier) : "r"(rank));
    asm volatile("mbarrier.arrive.shared::cluster.b64 _, [%0];" ::"r"(barrier) : "memory");
  }
}
// Tells whether the last phase with this parity is over. It may wait a little for that.
INLINE bool barrier_try(Word barrier, Word parity) {
  Word is_over;
  asm volatile(
      "{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2; selp.u32 %0, 1, 0, p; "
      "}"
      : "=r"(is_over)
      : "r"(barrier), "r"(parity)
      : "memory");
  return is_over != 0;
}

#define TENSOR_COPY(axes, mode) \
  "cp.async.bulk.tensor." axes ".shared::cluster.global" mode ".mbarrier::complete_tx::bytes"

// The coordinates start with the innermost. With `Shared`, every block of the cluster gets the box.
template <bool Shared>
INLINE void copy_box(Word to, const TensorMap& map, Word barrier, int x, int y, int z, int w) {
  if (Shared) {
    asm volatile(
        TENSOR_COPY("4d",
                    "") ".multicast::cluster [%0], [%1, {%3, %4, %5, %6}], [%2], %7;" ::"r"(to),
        "l"(&map), "r"(barrier), "r"(x), "r"(y), "r"(z), "r"(w),
        "h"(static_cast<unsigned short>((1 << CLUSTER) - 1))
        : "memory");
  } else {
    asm volatile(TENSOR_COPY("4d", "") " [%0], [%1, {%3, %4, %5, %6}], [%2];" ::"r"(to), "l"(&map),
                 "r"(barrier), "r"(x), "r"(y), "r"(z), "r"(w)
                 : "memory");
  }
}

// Copies one tap of the windows from that at `corner` on. Both lists start with the width.
template <int Axes>
INLINE void copy_windows(Word to, const TensorMap& map, Word barrier, int channel,
                         const int (&corner)[3], int image, const unsigned short (&tap)[3]) {
  if (Axes == 2) {
    asm volatile(
        TENSOR_COPY("4d", ".im2col") " [%0], [%1, {%3, %4, %5, %6}], [%2], {%7, %8};" ::"r"(to),
        "l"(&map), "r"(barrier), "r"(channel), "r"(corner[0]), "r"(corner[1]), "r"(image),
        "h"(tap[0]), "h"(tap[1])
        : "memory");
  } else {
    asm volatile(
        TENSOR_COPY("5d",
                    ".im2col") " [%0], [%1, {%3, %4, %5, %6, %7}], [%2], {%8, %9, %10};" ::"r"(to),
        "l"(&map), "r"(barrier), "r"(channel), "r"(corner[0]), "r"(corner[1]), "r"(corner[2]),
        "r"(image), "h"(tap[0]), "h"(tap[1]), "h"(tap[2])
        : "memory");
  }
}

INLINE void synchronise_cluster() {
  asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
}

// All of a warpgroup calls these. The second waits until others have given up enough.
template <int Registers>
INLINE void shrink_registers() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(Registers));
}
template <int Registers>
INLINE void grow_registers() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(Registers));
}

// This is the upper half of a clock in nanoseconds.
INLINE Word slow_clock() {
  Word ticks;
  asm volatile("mov.u32 %0, %%globaltimer_hi;" : "=r"(ticks));
  return ticks;
}
INLINE void trap() { __trap(); }
