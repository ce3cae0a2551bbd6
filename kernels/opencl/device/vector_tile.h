// A work item's tile of sums, in vectors. The including file has described the matrices, as
// gpu/device/windows.h does. On Mali, local memory is only cached global memory, so both sides come
// straight from the caches:
//
//                       a panel: VECTORS_PER_THREAD x VECTOR_WIDTH
//                       +-----------+
//                       |           |  LOAD_WORDS steps, each a row of vectors
//                       +-----------+
//            +--------+ +-----------+
//      rows  | inputs | |   sums    |  one load gives a row its LOAD_WORDS inputs
//            +--------+ +-----------+
//
// With USE_LOCAL_MEMORY, the items that share a panel first copy CHUNK of its steps there. A row in
// the padding reads a run of zeros. Rows and panels past the end repeat the last one. With
// WEIGHTS_IN_IMAGE the panel comes through the texture unit, which has a cache of its own.
#pragma once

#if WEIGHTS_IN_IMAGE
#define AND_IMAGE_PARAMETER , __read_only image1d_buffer_t image, int start
#define AND_IMAGE , image, start
#else
#define AND_IMAGE_PARAMETER
#define AND_IMAGE
#endif

// The host sets HAS_HALVES from the device's extensions.
#if HALF_CHAIN > 0 && PER_WORD == 2 && HAS_HALVES
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#define SUMS_IN_HALVES 1
#else
#define SUMS_IN_HALVES 0
#endif

#define PASTE(a, b) a##b
#define OF_WIDTH(name, width) PASTE(name, width)
#define WIDE(name) OF_WIDTH(name, VECTOR_WIDTH)
#define CHUNK 16
#define SPLIT_WORDS (CEIL_DIV(GROUP_WORDS / LOAD_WORDS, SPLIT_K) * LOAD_WORDS)

typedef WIDE(uint) Words;
#if FLOAT_SUMS
typedef WIDE(float) Sums;
#else
typedef Words Sums;
#endif

// Only a CPU holds more, and would spend its time compiling them.
#if ROWS_PER_THREAD * PANEL_COLUMNS <= 64
#define UNROLL_ROWS UNROLL_ALL
#else
#define UNROLL_ROWS UNROLL_BY(1)
#endif

// A group's share of the work, and where an item is in it.
typedef struct {
  Part part;
  Index split, first_row, first_column;
  int row, column;
  GLOBAL const Word* weights;
} Block;

typedef struct {
  Sums sums[ROWS_PER_THREAD][VECTORS_PER_THREAD];
  Sum inputs[ROWS_PER_THREAD];
#if SUMS_IN_HALVES
  // A word has two sums in f16, of a column's even and of its odd products.
  Words halves[ROWS_PER_THREAD][VECTORS_PER_THREAD];
  int products;  // Each of them has so many.
#endif
} Tile;

INLINE Block open_block(GLOBAL const Word* weights, bool along_rows) {
  Block block;
  Index number = block_number();
  block.first_column = take(&number, CEIL_DIV(COLUMNS, BLOCK_COLUMNS)) * BLOCK_COLUMNS;
  block.first_row = take(&number, CEIL_DIV(ROWS, BLOCK_ROWS)) * BLOCK_ROWS;
  block.split = take(&number, SPLIT_K);
  block.part = part_numbered(number);
  const int item = thread_number();
  block.row = (along_rows ? item % ROW_THREADS : item / COLUMN_THREADS) * ROWS_PER_THREAD;
  block.column = (along_rows ? item / ROW_THREADS : item % COLUMN_THREADS) * PANEL_COLUMNS;
  block.weights = weights;
  return block;
}

#if PER_WORD == 2
// Widens the low half of each word, in registers.
INLINE Sums low_halves(Words words) {
  if (INPUT_TYPE != F16) return WIDE(as_float)(words << 16);
  const WIDE(ushort) narrow = WIDE(convert_ushort)(words & 0xffff);
  return WIDE(vload_half)(0, (const half*)&narrow);
}
#endif

// With Arm's dot product and FLIPS_WEIGHTS, each weight counts 128 too much.
INLINE Sums dot_vector(Word a, Words b, Sums sums) {
#if PER_WORD == 2
  sums += real_of(INPUT_TYPE, a & 0xffff) * low_halves(b);
  return sums + real_of(INPUT_TYPE, a >> 16) * low_halves(b >> 16);
#elif FLOAT_SUMS
  return sums + float_of(a) * WIDE(as_float)(b);
#elif PER_WORD == 32
  return sums + popcount(a & b);
#elif HAS_ARM_DOT
  Word weights[VECTOR_WIDTH];
  Word lanes[VECTOR_WIDTH];
  WIDE(vstore)(FLIPS_WEIGHTS ? b ^ 0x80808080U : b, 0, weights);
  WIDE(vstore)(sums, 0, lanes);
  UNROLL_ALL for (int i = 0; i < VECTOR_WIDTH; ++i) lanes[i] = dot_alike(a, weights[i], lanes[i]);
  return WIDE(vload)(0, lanes);
#else
  UNROLL_ALL for (Word shift = 0; shift < 32; shift += 8) {
    const Words high = b << (24 - shift);
    sums += (Word)whole_of(INPUT_TYPE, a >> shift & 0xff) *
            (SIGNED_WEIGHTS ? WIDE(as_uint)(WIDE(as_int)(high) >> 24) : high >> 24);
  }
  return sums;
#endif
}

#if SUMS_IN_HALVES
INLINE Words multiply_halves(Word a, Words b, Words sums) {
  Word weights[VECTOR_WIDTH];
  Word lanes[VECTOR_WIDTH];
  WIDE(vstore)(b, 0, weights);
  WIDE(vstore)(sums, 0, lanes);
  UNROLL_ALL for (int i = 0; i < VECTOR_WIDTH; ++i) lanes[i] =
      as_uint(fma(as_half2(a), as_half2(weights[i]), as_half2(lanes[i])));
  return WIDE(vload)(0, lanes);
}

// Moves the sums in f16 to the floats.
INLINE void widen_sums(Tile* tile) {
  UNROLL_ALL for (int i = 0; i < ROWS_PER_THREAD; ++i) {
    UNROLL_ALL for (int j = 0; j < VECTORS_PER_THREAD; ++j) {
      tile->sums[i][j] += low_halves(tile->halves[i][j]) + low_halves(tile->halves[i][j] >> 16);
      tile->halves[i][j] = 0;
    }
  }
  tile->products = 0;
}
#endif

#if WEIGHTS_IN_IMAGE
typedef Index Panel;  // It counts words.
#elif USE_LOCAL_MEMORY
typedef LOCAL const Word* Panel;
#else
typedef GLOBAL const Word* Panel;
#endif

INLINE Words load_vector(int number, Panel panel AND_IMAGE_PARAMETER) {
#if WEIGHTS_IN_IMAGE
  Word words[VECTOR_WIDTH];
  UNROLL_ALL for (int i = 0; i < VECTOR_WIDTH / 4; ++i) vstore4(
      read_imageui(image, start + (int)(panel >> 2) + number * (VECTOR_WIDTH / 4) + i), i, words);
  return WIDE(vload)(0, words);
#else
  return WIDE(vload)(number, panel);
#endif
}

// Adds the steps from `begin` to `end` of each row. `panel` points at the first of them.
INLINE void add_steps(Tile* tile, GLOBAL const Word* const* rows, Panel panel, Index begin,
                      Index end, bool sums_inputs AND_IMAGE_PARAMETER) {
  UNROLL_BY(UNROLL) for (Index word = begin; word < end; word += LOAD_WORDS) {
#if SUMS_IN_HALVES
    if (tile->products + LOAD_WORDS > HALF_CHAIN) widen_sums(tile);
    tile->products += LOAD_WORDS;
#endif
    Word a[ROWS_PER_THREAD][4];
    UNROLL_ALL for (int i = 0; i < ROWS_PER_THREAD; ++i) {
      if (LOAD_WORDS == 1) a[i][0] = rows[i][word];
      if (LOAD_WORDS == 4) read_quad(a[i], rows[i] + word);
    }
    UNROLL_ALL for (int step = 0; step < LOAD_WORDS; ++step, panel += PANEL_COLUMNS) {
      Words b[VECTORS_PER_THREAD];
      UNROLL_ALL for (int j = 0; j < VECTORS_PER_THREAD; ++j) b[j] =
          load_vector(j, panel AND_IMAGE);
      UNROLL_ALL for (int i = 0; i < ROWS_PER_THREAD; ++i) {
        UNROLL_ALL for (int j = 0; j < VECTORS_PER_THREAD; ++j) {
#if SUMS_IN_HALVES
          tile->halves[i][j] = multiply_halves(a[i][step], b[j], tile->halves[i][j]);
#else
          tile->sums[i][j] = dot_vector(a[i][step], b[j], tile->sums[i][j]);
#endif
        }
#if HAS_ARM_DOT && PER_WORD == 4
        if (sums_inputs || FLIPS_WEIGHTS)
          tile->inputs[i] = dot_alike(a[i][step], ONES, tile->inputs[i]);
#else
        if (sums_inputs) tile->inputs[i] = dot_words(a[i][step], ONES, tile->inputs[i]);
#endif
      }
    }
  }
}

// `staged` has CHUNK steps of each of the group's panels.
INLINE void multiply_tile(Tile* tile, const Block* block, GLOBAL const Word* input,
                          GLOBAL const Word* zeros, LOCAL Word* staged,
                          bool sums_inputs AND_IMAGE_PARAMETER) {
  Row rows[ROWS_PER_THREAD];
  UNROLL_ALL for (int i = 0; i < ROWS_PER_THREAD; ++i) {
    const Index row = block->first_row + block->row + i;
    rows[i] = row_of(&block->part, ROWS % BLOCK_ROWS == 0 ? row : least(row, ROWS - 1));
    tile->inputs[i] = 0;
    UNROLL_ALL for (int j = 0; j < VECTORS_PER_THREAD; ++j) tile->sums[i][j] = 0;
#if SUMS_IN_HALVES
    UNROLL_ALL for (int j = 0; j < VECTORS_PER_THREAD; ++j) tile->halves[i][j] = 0;
    tile->products = 0;
#endif
  }
  const Index column = least(block->first_column + block->column, (PANELS - 1) * PANEL_COLUMNS);
  const Index begin = block->split * SPLIT_WORDS;
  const Index end = least(begin + SPLIT_WORDS, GROUP_WORDS);
  UNROLL_BY(1) for (Index at = 0; at < block->part.steps; at += GROUP_WORDS) {
    const Step step = step_of(&block->part, at);
    const Index panel = column_at(&block->part, column) + step.weight * PANEL_COLUMNS;
    GLOBAL const Word* from[ROWS_PER_THREAD];
    UNROLL_ALL for (int i = 0; i < ROWS_PER_THREAD; ++i) from[i] =
        reads(&rows[i], &step) ? input + (rows[i].at + step.input) : zeros;
#if USE_LOCAL_MEMORY
    LOCAL Word* own = staged + block->column * CHUNK;
    UNROLL_BY(1) for (Index word = begin; word < end; word += CHUNK) {
      const Index last = least(word + CHUNK, end);
      synchronise();
      for (int i = block->row / ROWS_PER_THREAD; i < (last - word) * VECTORS_PER_THREAD;
           i += ROW_THREADS)
        WIDE(vstore)(WIDE(vload)(i, block->weights + (panel + word * PANEL_COLUMNS)), i, own);
      synchronise();
      add_steps(tile, from, own, word, last, sums_inputs);
    }
#elif WEIGHTS_IN_IMAGE
    add_steps(tile, from, panel + begin * PANEL_COLUMNS, begin, end, sums_inputs AND_IMAGE);
#else
    add_steps(tile, from, block->weights + (panel + begin * PANEL_COLUMNS), begin, end,
              sums_inputs);
#endif
  }
#if SUMS_IN_HALVES
  widen_sums(tile);
#endif
}

// A row of the tile as single values.
INLINE void take_row(const Tile* tile, int row, Sum* sums) {
  const Sum excess = FLIPS_WEIGHTS && PER_WORD == 4 ? 128 * tile->inputs[row] : 0;
  UNROLL_ALL for (int j = 0; j < VECTORS_PER_THREAD; ++j)
      WIDE(vstore)(tile->sums[row][j] - excess, j, sums);
}

// Whether the item has nothing to do, not even at a barrier.
INLINE bool is_idle(const Block* block) {
  return !USE_LOCAL_MEMORY &&
         (block->first_row + block->row >= ROWS || block->first_column + block->column >= COLUMNS);
}

#define STAGED_WORDS (USE_LOCAL_MEMORY ? BLOCK_COLUMNS * CHUNK : 1)
