// GEMM with weights of 4 or 8 bits in blocks.
//
//   for each block of tiles             its rows are staged, and rounded if the workload says so
//     for each block of panels
//       for each part of the depth
//         for each panel, and each tile     register tile += A[rows, depth] * B[depth, panel]
//
// In exact arithmetic a single tile dequantises the weights in its registers. Several share a part
// of the panel that has been dequantised into scratch.
#include "kernels/cpu/device/activations.h"
#include "kernels/cpu/device/any_rows.h"
#include "kernels/cpu/low_bit/integer_tile.h"

namespace {

constexpr bool kExpands = ROUNDING == kExact && MOST_ROWS > ROWS_PER_TILE;
constexpr bool kHasSingleTiles = ROUNDING != kExact || LEAST_ROWS <= ROWS_PER_TILE;

struct Scratch {
  Vec expanded[kExpands ? DEPTH_BLOCKS * BLOCK : 1][kVectors];
  Row rows[min(MOST_ROWS, ROW_BLOCK* ROWS_PER_TILE)];
};
static_assert(sizeof(Scratch) <= SCRATCH_BYTES);

// Fetches the weights that come later, for eight steps at a time. A single tile runs ahead of its
// own stream, and several share the part that comes next.
struct Ahead {
  static constexpr Index kBytes = ceil_div(8 * BLOCK_BYTES, BLOCK);

  const char* next;
  Index stride;

  HONE_INLINE void advance() {
    HONE_UNROLL for (Index at = 0; PREFETCH > 0 && at < kBytes; at += 64) {
      if (at == 0 || MOST_ROWS <= ROWS_PER_TILE || at < stride) __builtin_prefetch(next + at, 0, 2);
    }
    next += stride;
  }
};

// Says where one register tile finds its operands.
struct Place {
  const Row* rows;
  const Block* panel;
  const Vec (*expanded)[kVectors];
  Range blocks;
  Ahead ahead;
  Uint input_zero;
  Index column;
  const float* bias;
  const float* residual;  // These two point at the tile's first row.
  float* output;
};

// Calls use(step, weights) for each step of some blocks.
template <class Use>
HONE_INLINE void for_each_step(const Block* panel, Range blocks, Ahead& ahead, Use use) {
  HONE_ROLLED for (Index number = blocks.begin; number < blocks.end; ++number) {
    const Block& block = panel[number];
    Vec scales[kVectors];
    Vec zeros[kVectors];
    HONE_UNROLL for (Index v = 0; v < kVectors; ++v) {
      scales[v] = block.scale(v);
      zeros[v] = block.zero(v);
    }
    HONE_ROLLED for (Index at = 0; at < BLOCK; at += 8) {
      ahead.advance();
      const Uints(*words)[kVectors] = block.words + at / kPerWord;
      HONE_UNROLL for (Index i = 0; i < 8; ++i) {
        Vec weights[kVectors];
        HONE_UNROLL for (Index v = 0; v < kVectors; ++v) weights[v] =
            centred_field(words[i / kPerWord][v], i % kPerWord, zeros[v]) * scales[v];
        use(number * BLOCK + at + i, weights);
      }
    }
  }
}

[[maybe_unused]] __attribute__((noinline)) void expand(const Block* panel, Range blocks,
                                                       Vec (*to)[kVectors]) {
  Ahead none = {reinterpret_cast<const char*>(panel), 0};
  for_each_step(panel, blocks, none, [&](Index step, const Vec(&weights)[kVectors]) HONE_INLINED {
    HONE_UNROLL for (Index v = 0; v < kVectors; ++v) to[step - blocks.begin * BLOCK][v] =
        weights[v];
  });
}

// The sums of the earlier parts of the depth wait in the output.
template <Index Rows>
HONE_INLINE void write_totals(const Vec (&totals)[Rows][kVectors], const Place& place) {
  HONE_UNROLL for (Index row = 0; row < Rows; ++row) {
    Several<kVectors> values;
    const auto for_each_vector = [&](auto visit) HONE_INLINED {
      HONE_UNROLL for (Index v = 0; v < kVectors; ++v) {
        const Index column = place.column + v * kLanes;
        visit(values.parts[v], v, row * N + column,
              N % kColumns == 0 ? kLanes : clamp(N - column, 0, kLanes));
      }
    };
    for_each_vector([&](Vec& value, Index v, Index at, Index lanes) HONE_INLINED {
      value =
          place.blocks.begin > 0 ? totals[row][v] + load(place.output + at, lanes) : totals[row][v];
    });
    if (place.blocks.end == kBlocks) {
      for_each_vector([&](Vec& value, Index v, Index at, Index lanes) HONE_INLINED {
        if constexpr (HAS_BIAS != 0) value += load(place.bias + place.column + v * kLanes);
        if constexpr (HAS_RESIDUAL != 0) value += load(place.residual + at, lanes);
        if constexpr (ACTIVATION < kSigmoid) value = activate(value);
      });
      if constexpr (ACTIVATION >= kSigmoid) values = activate_smoothly(values);
    }
    for_each_vector([&](Vec& value, Index, Index at, Index lanes)
                        HONE_INLINED { store(place.output + at, value, lanes); });
  }
}

// A lone row saves a multiplication for each weight by scaling each block's sum.
template <Index Rows>
HONE_INLINE void multiply_lone_row(const Place& place, Ahead& ahead,
                                   Vec (&totals)[Rows][kVectors]) {
  // So many chains of additions hide their latency.
  constexpr Index kChains = ceil_div(4, kVectors);
  HONE_ROLLED for (Index number = place.blocks.begin; number < place.blocks.end; ++number) {
    const Block& block = place.panel[number];
    Vec sums[kChains][kVectors] = {};
    _Pragma("GCC unroll 4") for (Index at = 0; at < BLOCK; at += 8) {
      ahead.advance();
      HONE_UNROLL for (Index i = 0; i < 8; ++i) {
        const Vec input = splat(static_cast<float>(place.rows->values[number * BLOCK + at + i]));
        HONE_UNROLL for (Index v = 0; v < kVectors; ++v) {
          const Vec weights =
              centred_field(block.words[(at + i) / kPerWord][v], i % kPerWord, block.zero(v));
          sums[i % kChains][v] = multiply_add(input, weights, sums[i % kChains][v]);
        }
      }
    }
    HONE_UNROLL for (Index v = 0; v < kVectors; ++v) {
      HONE_UNROLL for (Index chain = 1; chain < kChains; ++chain) sums[0][v] += sums[chain][v];
      totals[0][v] = multiply_add(sums[0][v], block.scale(v), totals[0][v]);
    }
  }
  HONE_UNROLL for (Index v = 0; v < kVectors; ++v) totals[0][v] *= kLoneRowDivisor;
}

template <Index Rows, bool IsExpanded>
__attribute__((noinline)) void multiply(const Place& place) {
  Vec totals[Rows][kVectors] = {};
  Ahead ahead = place.ahead;
  const Row* rows = place.rows;
  HONE_UNROLL for (Index at = 0; MOST_ROWS > ROWS_PER_TILE && at < Rows * kColumns; at += 16)
      __builtin_prefetch(place.output + at / kColumns * N + place.column + at % kColumns, 1);
#if ROUNDING
  IntegerTile<Rows>::multiply(rows, place.panel, place.blocks, place.input_zero, ahead, totals);
#else
  const auto add = [&](Index step, const Vec(&weights)[kVectors]) HONE_INLINED {
    HONE_UNROLL for (Index row = 0; row < Rows; ++row) {
      const Vec input = splat(rows[row].values[step]);
      HONE_UNROLL for (Index v = 0; v < kVectors; ++v) totals[row][v] =
          multiply_add(input, weights[v], totals[row][v]);
    }
  };
  if constexpr (IsExpanded) {
    const Vec(*weights)[kVectors] = place.expanded;
    HONE_ROLLED for (Index at = place.blocks.begin * BLOCK; at < place.blocks.end * BLOCK;
                     at += 8) {
      ahead.advance();
      _Pragma("GCC unroll 2") for (Index i = 0; i < 8; ++i) add(at + i, *weights++);
    }
  } else if constexpr (Rows == 1 && kScalesLoneSums) {
    multiply_lone_row(place, ahead, totals);
  } else {
    for_each_step(place.panel, place.blocks, ahead, add);
  }
#endif
  write_totals(totals, place);
}

// `place` is that of the first of the tiles, and `next` is what they are to fetch.
HONE_INLINE void multiply_tiles(Place place, const RowTiles& all, Range tiles, const Block* next) {
  const Index stride = ceil_div(Ahead::kBytes, tiles.end - tiles.begin);
  const Index share = stride * (place.blocks.end - place.blocks.begin) * BLOCK / 8;
  const Index lower = all.rows / all.count;
  const Index taller = all.rows % all.count;
  place.ahead = {all.count > 1
                     ? reinterpret_cast<const char*>(next)
                     : reinterpret_cast<const char*>(place.panel + place.blocks.begin) + PREFETCH,
                 stride};
  for (Index tile = tiles.begin; tile < tiles.end; ++tile) {
    const Index height = tile < taller ? lower + 1 : lower;
    with_height(height, [&](auto rows) HONE_INLINED {
      constexpr Index kRows = decltype(rows)::kValue;
      if constexpr (kExpands && 2 * kRows >= ROWS_PER_TILE) {
        if (all.count > 1) return multiply<kRows, true>(place);
      }
      if constexpr (kHasSingleTiles) multiply<kRows, false>(place);
    });
    place.rows += height;
    place.output += height * N;
    if constexpr (HAS_RESIDUAL != 0) place.residual += height * N;
    place.ahead.next += share;
  }
}

}  // namespace

HONE_ENTRY void hone_pack(void* const* arguments, Index, Index) {
  auto* blocks = static_cast<Block*>(arguments[kPacked]);
  for (Index at = 0; at < kPanels * kBlocks; ++at)
    pack_block(arguments, at / kBlocks * kColumns, at % kBlocks, blocks[at]);
  [[maybe_unused]] auto* bias = reinterpret_cast<float*>(blocks + kPanels * kBlocks);
  for (Index at = 0; HAS_BIAS != 0 && at < kPanels * kColumns; ++at)
    bias[at] = at < N ? read(static_cast<const float*>(arguments[kBias]) + at) : 0;
}

HONE_ENTRY void hone_run(void* const* arguments, Index task, Index thread) {
  const auto* input = static_cast<const float*>(arguments[kInput]);
  const auto* packed = static_cast<const Block*>(arguments[kPacked]);
  auto& scratch =
      *reinterpret_cast<Scratch*>(static_cast<char*>(arguments[kScratch]) + thread * SCRATCH_BYTES);
  const RowTiles all(chosen<M_AT>(arguments[kSizes], M));
  const Share share = Share::of(task, all.count, kPanels, all.rows);
  if (share.panels.begin == share.panels.end) return;
  const WholeRounding whole =
      ROUNDING == kAsAWhole ? WholeRounding::of(input, all.rows * K) : WholeRounding{};
  const Index height = even_length(share.tiles, ROW_BLOCK);
  // A single tile reads each weight once, and so does best with one stream.
  const Index width = all.count > 1 ? even_length(share.panels, COLUMN_BLOCK) : 1;
  for (Index first = share.tiles.begin; first < share.tiles.end; first += height) {
    const Range tiles = {first, min(first + height, share.tiles.end)};
    const Index top = all.first_row(first);
    for (Index row = top; row < all.first_row(tiles.end); ++row)
      stage_row(input + row * K, scratch.rows[row - top], whole, all.rows == 1);
    Place place = {
        scratch.rows,
        nullptr,
        scratch.expanded,
        {},
        {},
        static_cast<Uint>(static_cast<int>(whole.zero) - 128),
        0,
        reinterpret_cast<const float*>(packed + kPanels * kBlocks),
        HAS_RESIDUAL != 0 ? static_cast<const float*>(arguments[kResidual]) + top * N : nullptr,
        static_cast<float*>(arguments[kOutput]) + top * N};
    for (Index left = share.panels.begin; left < share.panels.end; left += width) {
      const Index right = min(left + width, share.panels.end);
      for (Index block = 0; block < kBlocks; block += DEPTH_BLOCKS) {
        place.blocks = {block, min(block + DEPTH_BLOCKS, kBlocks)};
        for (Index panel = left; panel < right; ++panel) {
          place.panel = packed + panel * kBlocks;
          place.column = panel * kColumns;
          if (kExpands && all.count > 1) expand(place.panel, place.blocks, scratch.expanded);
          const Index next = panel + 1 < right            ? (panel + 1) * kBlocks + block
                             : place.blocks.end < kBlocks ? left * kBlocks + place.blocks.end
                                                          : right * kBlocks;
          multiply_tiles(place, all, tiles, packed + next);
        }
      }
    }
  }
}
