// A block of rows, with the lanes along them. Everything is transposed, so the softmax needs no sum
// across lanes, and the keys and the values are only broadcast, from where they lie:
//
//   for each block of keys
//     scores[key][row]   = sum over d of keys[key][d] * queries[d][row]
//     the softmax so far = the same, with these scores
//     sums[d][row]       = sums[d][row] * how far the origin moved
//                          + sum over the keys of values[key][d] * weights[key][row]
#pragma once

#include "kernels/cpu/attention/rows.h"

namespace {

constexpr bool kMaskVaries =
    MASK != kNoMask && (MASK_BY_QUERY != 0 || (MASK_BY_HEAD != 0 && kGroup > 1));
constexpr Index kKeyStride = COPY_KEYS != 0 ? DIM : kKeyPitch;
constexpr Index kValueStride = COPY_KEYS != 0 ? VALUE_DIM : kValuePitch;
constexpr Index kValueTiles = ceil_div(VALUE_DIM, ROWS_PER_TILE);
constexpr int kUnroll = UNROLL;

// Each list of vectors is as wide as the block that uses it.
struct ManyRowsScratch {
  Vec queries[round_up(DIM, kLanes) * VECTORS_PER_TILE];
  Vec scores[round_up(KEY_BLOCK + 1, kLanes) * VECTORS_PER_TILE];
  Vec sums[round_up(VALUE_DIM, kLanes) * VECTORS_PER_TILE];
  float copy[COPY_KEYS != 0 ? KEY_BLOCK * max(DIM, VALUE_DIM) : 1];
};

// Gives some rows as floats, from a copy if there is to be one.
template <Index Size, Index Pitch>
HONE_INLINE const float* as_floats(const Number* from, Index rows, float* copy) {
  if constexpr (COPY_KEYS == 0) return reinterpret_cast<const float*>(from);
  for (Index row = 0; row < rows; ++row) {
    HONE_UNROLL for (Index at = 0; at < Size; at += kLanes) {
      store(copy + row * Size + at,
            load_floats<kType>(from + row * Pitch + at, 0, lanes_at<Size>(at)), lanes_at<Size>(at));
    }
  }
  return copy;
}

// Fetches a vector from each row with fetch(row), and stores their columns `pitch` vectors apart.
// Lanes past the last row repeat it.
template <class Fetch>
HONE_INLINE void store_columns(Vec* to, Index pitch, Range rows, Fetch fetch) {
  Uints block[kLanes];
  HONE_UNROLL for (Index i = 0; i < kLanes; ++i) block[i] =
      as<Uints>(fetch(min(rows.begin + i, rows.end - 1)));
  transpose(block);
  HONE_UNROLL for (Index i = 0; i < kLanes; ++i) to[i * pitch] = as<Vec>(block[i]);
}

__attribute__((noinline)) void transpose_queries(const Head& head, Range rows, Vec* to,
                                                 Index pitch) {
  HONE_ROLLED for (Index at = 0; at < DIM; at += kLanes) {
    store_columns(to + at * pitch, pitch, rows, [&](Index row) HONE_INLINED {
      return load_floats<kType>(head.query(row) + at, 0, lanes_at<DIM>(at));
    });
  }
}

[[maybe_unused]] __attribute__((noinline)) void transpose_mask(const Head& head, Range rows,
                                                               Range keys, Vec* to, Index pitch) {
  Index key = keys.begin;
  for (; key + kLanes <= keys.end; key += kLanes, to += kLanes * pitch)
    store_columns(to, pitch, rows,
                  [&](Index row) HONE_INLINED { return load_mask(head.mask(row) + key, kLanes); });
  if (key == keys.end) return;
  store_columns(to, pitch, rows, [&](Index row) HONE_INLINED {
    return load_mask(head.mask(row) + key, keys.end - key);
  });
}

__attribute__((noinline)) void write_results(const Head& head, Range rows, const Vec* sums,
                                             Index pitch, Vec total) {
  const Vec inverse = 1 / total;
  HONE_ROLLED for (Index at = 0; at < VALUE_DIM; at += kLanes) {
    Uints block[kLanes];
    HONE_UNROLL for (Index i = 0; i < kLanes; ++i) block[i] =
        as<Uints>(normalised(sums[(at + i) * pitch], total, inverse));
    transpose(block);
    HONE_UNROLL for (Index i = 0; i < kLanes; ++i) {
      if (rows.begin + i < rows.end)
        store_as<kType>(head.result(rows.begin + i) + at, as<Vec>(block[i]),
                        lanes_at<VALUE_DIM>(at));
    }
  }
}

template <Index Width>
struct ManyRows {
  ManyRowsScratch& scratch;
  const Entry* mask;  // This serves if all rows have the same.
  Index common;       // Every row meets so many keys.
  Ints reach[Width];
  Vec largest[Width];
  Vec totals[Width];
  Vec factors[Width];

  // The scores take the place of the mask's entries, if those vary.
  template <Index Keys>
  HONE_INLINE void score(const float* keys, Index key, Vec* scores) {
    Vec sums[Keys][Width] = {};
    const Vec* queries = scratch.queries;
#pragma GCC unroll kUnroll
    for (Index d = 0; d < DIM; ++d, queries += Width) {
      HONE_UNROLL for (Index i = 0; i < Keys; ++i) {
        const Vec factor = splat(read(keys + i * kKeyStride + d));
        HONE_UNROLL for (Index v = 0; v < Width; ++v) sums[i][v] =
            multiply_add(factor, queries[v], sums[i][v]);
      }
    }
    HONE_UNROLL for (Index i = 0; i < Keys; ++i) {
      const Vec entry = MASK == kNoMask || kMaskVaries ? Vec{} : shared_entry(key + i);
      HONE_UNROLL for (Index v = 0; v < Width; ++v) scores[i * Width + v] =
          score_of(sums[i][v], kMaskVaries ? scores[i * Width + v] : entry);
    }
  }

  HONE_INLINE Vec shared_entry(Index key) const {
    if constexpr (kMaskType == kF32) return splat(read(reinterpret_cast<const float*>(mask + key)));
    return floats_of < kMaskType == kBool
               ? kF32
               : kMaskType > (splat(static_cast<Uint>(read(mask + key))));
  }

  __attribute__((noinline)) void score_all(const float* keys, Range block) {
    Index key = block.begin;
    const auto score_by = [&](auto count) HONE_INLINED {
      constexpr Index kCount = decltype(count)::kValue;
      HONE_ROLLED for (; key + kCount <= block.end; key += kCount)
          score<kCount>(keys + (key - block.begin) * kKeyStride, key,
                        scratch.scores + (key - block.begin) * Width);
    };
    score_by(Constant<ROWS_PER_TILE>{});
    if constexpr (ROWS_PER_TILE > 2) score_by(Constant<2>{});
    if constexpr (ROWS_PER_TILE > 1) score_by(Constant<1>{});
  }

  // Turns the scores into weights.
  __attribute__((noinline)) void weigh(Range block) {
    const Index count = block.end - block.begin;
    Vec* scores = scratch.scores;
    for (Index key = max(block.begin, common); CAUSAL != 0 && key < block.end; ++key) {
      HONE_UNROLL for (Index v = 0; v < Width; ++v) {
        Vec& own = scores[(key - block.begin) * Width + v];
        own = static_cast<int>(key) < reach[v] ? own : splat(-kInfinity);
      }
    }
    // Two keys go at a time where the block is too narrow to fill the processor.
    constexpr Index kAtOnce = Width <= 2 ? 2 : 1;
    HONE_UNROLL for (Index v = 0; count % kAtOnce != 0 && v < Width; ++v)
        scores[count * Width + v] = splat(-kInfinity);
    Several<kAtOnce * Width> most;
    Several<kAtOnce* Width> sums = {};
    const auto for_each_part = [&](auto visit) HONE_INLINED {
      HONE_UNROLL for (Index i = 0; i < kAtOnce * Width; ++i) visit(i);
    };
    for_each_part([&](Index i) HONE_INLINED { most.parts[i] = largest[i % Width]; });
    for (Index at = 0; at < count * Width; at += kAtOnce * Width)
      for_each_part([&](Index i)
                        HONE_INLINED { most.parts[i] = larger(scores[at + i], most.parts[i]); });
    HONE_UNROLL for (Index v = 0; v < Width; ++v) {
      const Vec both = larger(most.parts[v], most.parts[(kAtOnce - 1) * Width + v]);
      most.parts[v] = most.parts[(kAtOnce - 1) * Width + v] = origin_of(both);
      factors[v] = weight_of(largest[v], most.parts[v]);
      largest[v] = both;
    }
    for (Index at = 0; at < count * Width; at += kAtOnce * Width) {
      Several<kAtOnce * Width> own;
      for_each_part([&](Index i) HONE_INLINED { own.parts[i] = scores[at + i]; });
      own = weight_of(own, most);
      for_each_part([&](Index i) HONE_INLINED { sums.parts[i] += scores[at + i] = own.parts[i]; });
    }
    HONE_UNROLL for (Index v = 0; v < Width; ++v) totals[v] =
        totals[v] * factors[v] +
        (kAtOnce > 1 ? sums.parts[v] + sums.parts[(kAtOnce - 1) * Width + v] : sums.parts[v]);
  }

  // Beyond the diagonal a value takes no part, even if it is NaN.
  template <Index Columns>
  HONE_INLINE void add_values(const float* values, Range block, Vec* so_far) {
    Vec sums[Columns][Width] = {};
    const Vec* weights = scratch.scores;
    const auto add = [&](auto product) HONE_INLINED {
      HONE_UNROLL for (Index i = 0; i < Columns; ++i) {
        const Vec value = splat(read(values + i));
        HONE_UNROLL for (Index v = 0; v < Width; ++v) sums[i][v] = product(value, v, sums[i][v]);
      }
      values += kValueStride;
      weights += Width;
    };
    const Index end = CAUSAL != 0 ? clamp(common, block.begin, block.end) : block.end;
#pragma GCC unroll kUnroll
    for (Index key = block.begin; key < end; ++key)
      add([&](Vec value, Index v, Vec sum)
              HONE_INLINED { return multiply_add(value, weights[v], sum); });
    HONE_ROLLED for (Index key = end; CAUSAL != 0 && key < block.end; ++key) {
      add([&](Vec value, Index v, Vec sum) HONE_INLINED {
        return multiply_add(static_cast<int>(key) < reach[v] ? value : Vec{}, weights[v], sum);
      });
    }
    HONE_UNROLL for (Index at = 0; at < Columns * Width; ++at) so_far[at] =
        multiply_add(so_far[at], factors[at % Width], sums[at / Width][at % Width]);
  }

  __attribute__((noinline)) void add_all_values(const float* values, Range block) {
    constexpr Index kLower = VALUE_DIM / kValueTiles;
    constexpr Index kTaller = VALUE_DIM % kValueTiles * (kLower + 1);
    if constexpr (kTaller > 0) {
      HONE_ROLLED for (Index at = 0; at < kTaller; at += kLower + 1)
          add_values<kLower + 1>(values + at, block, scratch.sums + at * Width);
    }
    HONE_ROLLED for (Index at = kTaller; at < VALUE_DIM; at += kLower)
        add_values<kLower>(values + at, block, scratch.sums + at * Width);
  }

  static void attend(const Head& head, Range rows, ManyRowsScratch& scratch) {
    ManyRows self = {
        scratch, MASK != kNoMask ? head.mask(0) : nullptr, head.reach(rows.begin), {}, {}, {}, {}};
    const auto vector = [&](Index v) {
      return Range{rows.begin + v * kLanes, min(rows.end, rows.begin + (v + 1) * kLanes)};
    };
    HONE_ROLLED for (Index v = 0; v < Width; ++v) {
      transpose_queries(head, vector(v), scratch.queries + v, Width);
      self.largest[v] = splat(-kInfinity);
      for (Index lane = 0; CAUSAL != 0 && lane < kLanes; ++lane)
        self.reach[v][lane] = static_cast<int>(head.reach(vector(v).begin + lane));
    }
    for (Index at = 0; at < round_up(VALUE_DIM, kLanes) * Width; ++at) scratch.sums[at] = Vec{};
    const Index end = head.reach(rows.end - 1);
    for (Index first = 0; first < end; first += KEY_BLOCK) {
      const Range block = {first, min(end, first + KEY_BLOCK)};
      HONE_ROLLED for (Index v = 0; kMaskVaries && v < Width; ++v)
          transpose_mask(head, vector(v), block, scratch.scores + v, Width);
      self.score_all(as_floats<DIM, kKeyPitch>(head.keys(first), block.end - first, scratch.copy),
                     block);
      self.weigh(block);
      self.add_all_values(
          as_floats<VALUE_DIM, kValuePitch>(head.values(first), block.end - first, scratch.copy),
          block);
    }
    HONE_ROLLED for (Index v = 0; v < Width; ++v)
        write_results(head, vector(v), scratch.sums + v, Width, self.totals[v]);
  }
};

}  // namespace
