// Stands in for the header of this name. The fragments' layouts follow the formulas of the PTX ISA
// manual
// ("Matrix Fragments for mma.*", "ldmatrix") element by element, and owe nothing to the kernels'
// own view.
#pragma once

INLINE void require(bool holds) {
  if (!holds) hone_machine->trap("an instruction is used as the hardware does not allow");
}
INLINE bool is_aligned(const void* address, unsigned long bytes) {
  return reinterpret_cast<unsigned long>(address) % bytes == 0;
}

INLINE Word* shared_memory() { return hone_machine->shared; }
INLINE Word shared_address(const Word* pointer) {
  return hone::emulator::kSharedStart + 4 * (pointer - shared_memory());
}
INLINE Word from_lane_across(Word own, int bits) {
  return *static_cast<const Word*>(
      hone_machine->exchange(&own, sizeof own)[threadIdx.x % 32 ^ bits]);
}

#if __CUDA_ARCH__ >= 800
// Any NaN becomes the same one.
INLINE Word to_bfloat(float value) {
  const Word bits = __float_as_uint(value);
  const Word rest = bits & 0xffff;
  if (__builtin_isnan(value)) return 0x7fff;
  return (bits >> 16) + (rest > 0x8000 || (rest == 0x8000 && (bits & 0x10000) != 0) ? 1 : 0);
}
#endif
INLINE float from_half(Word bits) {
  return __builtin_bit_cast(_Float16, static_cast<unsigned short>(bits));
}
INLINE Word to_half(float value) {
  return __builtin_bit_cast(unsigned short, static_cast<_Float16>(value));
}

INLINE int byte_of(Word bits, bool is_signed) {
  return is_signed ? static_cast<signed char>(bits) : static_cast<unsigned char>(bits);
}
INLINE Word byte_product(Word a, Word b) {
  return byte_of(a, SIGNED_INPUT) * byte_of(b, SIGNED_WEIGHTS);
}

INLINE Word dot_bytes(Word a, Word b, Word sum) {
  for (int shift = 0; shift < 32; shift += 8) sum += byte_product(a >> shift, b >> shift);
  return sum;
}

// A copy spoils its target at once, and lands only when it is waited for: the earliest and the
// latest that the hardware may.
struct Copies {
  static constexpr int kMost = 512;
  struct {
    Word* to;
    const Word* from;
    int words;
    int group;
  } pending[kMost];
  int begin, end, groups;
};
INLINE Copies& own_copies() {
  static Copies all[hone::emulator::kMostThreads];
  return all[threadIdx.x];
}

template <int Bytes>
INLINE void copy_async(Word* to, const Word* from, bool wanted) {
  Copies& copies = own_copies();
  require(__CUDA_ARCH__ >= 800 && is_aligned(to, Bytes) && is_aligned(from, Bytes) &&
          copies.end - copies.begin < Copies::kMost);
  copies.pending[copies.end++ % Copies::kMost] = {to, wanted ? from : nullptr, Bytes / 4,
                                                  copies.groups};
  for (int i = 0; i < Bytes / 4; ++i) to[i] = hone::emulator::kPoison;
}

INLINE void commit_group() { ++own_copies().groups; }

template <int Pending>
INLINE void wait_group() {
  Copies& copies = own_copies();
  for (; copies.begin < copies.end; ++copies.begin) {
    const auto& [to, from, words, group] = copies.pending[copies.begin % Copies::kMost];
    if (group >= copies.groups - Pending) return;
    for (int i = 0; i < words; ++i) to[i] = from == nullptr ? 0 : from[i];
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
    hone_machine->units->note_write(shared_address(to), 4 * words);
#endif
  }
}

INLINE void load_matrices(Word (&to)[4], const Word* row) {
  require(is_aligned(row, 16));
  const void* const* rows = hone_machine->exchange(row, 16);
  const unsigned lane = threadIdx.x % 32;
  for (int i = 0; i < 4; ++i) to[i] = static_cast<const Word*>(rows[8 * i + lane / 4])[lane % 4];
}

INLINE void load_transposed(Word (&to)[4], const Word* row) {
  require(is_aligned(row, 16));
  const void* const* rows = hone_machine->exchange(row, 16);
  const unsigned lane = threadIdx.x % 32;
  for (int i = 0; i < 4; ++i) {
    const auto half = [&](unsigned line) -> Word {
      return static_cast<const unsigned short*>(rows[8 * i + line])[lane / 4];
    };
    to[i] = half(lane % 4 * 2) | half(lane % 4 * 2 + 1) << 16;
  }
}

// An mma of shape `Rows` x 8 x `Depth`, whose elements have `Bits`.
template <int Rows, int Depth, int Bits>
struct Mma {
  static constexpr int kInRegister = 32 / Bits;
  static constexpr int kOfA = Rows * Depth / 32;  // Elements in a lane.
  static constexpr int kOfB = Depth * 8 / 32;

  struct Fragments {
    Word a[kOfA / kInRegister];
    Word b[kOfB / kInRegister];
  };

  static Word element(const Word* registers, int i) {
    return registers[i / kInRegister] >> i % kInRegister * Bits & ~0U >> (32 - Bits);
  }
  static int row_of_a(int lane, int i) {
    return lane / 4 + (Rows == 16 && i / kInRegister % 2 == 1 ? 8 : 0);
  }
  static int column_of_a(int lane, int i) {
    return lane % 4 * kInRegister + i % kInRegister + (i >= 2 * kInRegister ? Depth / 2 : 0);
  }
  static int row_of_b(int lane, int i) {
    return lane % 4 * kInRegister + i % kInRegister + (i >= kInRegister ? Depth / 2 : 0);
  }

  template <class Sum, class Product>
  static void run(Sum* sums, const Fragments& mine, Product product) {
    const void* const* lanes = hone_machine->exchange(&mine, sizeof mine);
    // The lanes of a warp go on in order, and no other warp runs between them.
    static Word a[Rows][Depth];
    static Word b[8][Depth];
    const int lane = static_cast<int>(threadIdx.x % 32);
    for (int other = 0; lane == 0 && other < 32; ++other) {
      const auto& theirs = *static_cast<const Fragments*>(lanes[other]);
      for (int i = 0; i < kOfA; ++i)
        a[row_of_a(other, i)][column_of_a(other, i)] = element(theirs.a, i);
      for (int i = 0; i < kOfB; ++i) b[other / 4][row_of_b(other, i)] = element(theirs.b, i);
    }
    for (int i = 0; i < Rows / 4; ++i) {
      const int row = lane / 4 + (i >= 2 ? 8 : 0);
      const int column = lane % 4 * 2 + i % 2;
      for (int k = 0; k < Depth; ++k) sums[i] += product(a[row][k], b[column][k]);
    }
  }
};

INLINE float f16_product(Word a, Word b) { return from_half(a) * from_half(b); }

INLINE void mma_m16n8k16_f16(float* sums, const Word* a, Word b0, Word b1) {
  Mma<16, 16, 16>::run(sums, {{a[0], a[1], a[2], a[3]}, {b0, b1}}, f16_product);
}
INLINE void mma_m16n8k16_bf16(float* sums, const Word* a, Word b0, Word b1) {
  Mma<16, 16, 16>::run(sums, {{a[0], a[1], a[2], a[3]}, {b0, b1}}, [](Word x, Word y) {
    return __uint_as_float(x << 16) * __uint_as_float(y << 16);
  });
}
// The low bits of each operand are ignored.
INLINE void mma_m16n8k8_tf32(float* sums, const Word* a, Word b0, Word b1) {
  Mma<16, 8, 32>::run(sums, {{a[0], a[1], a[2], a[3]}, {b0, b1}}, [](Word x, Word y) {
    return __uint_as_float(x & 0xffffe000) * __uint_as_float(y & 0xffffe000);
  });
}
INLINE void mma_m16n8k32(Word* sums, const Word* a, Word b0, Word b1) {
  Mma<16, 32, 8>::run(sums, {{a[0], a[1], a[2], a[3]}, {b0, b1}}, byte_product);
}
INLINE void mma_m16n8k256_and(Word* sums, const Word* a, Word b0, Word b1) {
  Mma<16, 256, 1>::run(sums, {{a[0], a[1], a[2], a[3]}, {b0, b1}},
                       [](Word x, Word y) { return x & y; });
}
INLINE void mma_m16n8k8_f16(float* sums, const Word* a, Word b) {
  Mma<16, 8, 16>::run(sums, {{a[0], a[1]}, {b}}, f16_product);
}
INLINE void mma_m8n8k16(Word* sums, Word a, Word b) {
  Mma<8, 16, 8>::run(sums, {{a}, {b}}, byte_product);
}
INLINE void mma_m8n8k128_xor(Word* sums, Word a, Word b) {
  Mma<8, 128, 1>::run(sums, {{a}, {b}}, [](Word x, Word y) { return x ^ y; });
}
