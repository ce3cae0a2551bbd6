// Attention on a GPU's ordinary cores. A block has some queries of one head and some of the values'
// columns. It goes over the keys once, and keeps each query's largest score so far:
//
//   for each tile of keys
//     for each CHUNK of their columns:  scores += queries * keys         through shared memory
//     scale the sums down to the new largest score
//     sums += exp(scores - largest) * values                             straight from the caches
//
// KEY_THREADS threads share a query. They lie along the keys first, and then along the values.
#include "kernels/gpu/device/types.h"

#define BLOCK_QUERIES (QUERIES_PER_THREAD * QUERY_THREADS)
#define TILE_KEYS (KEYS_PER_THREAD * KEY_THREADS)
#define THREADS (QUERY_THREADS * KEY_THREADS)
// Lines of an odd length spread a column over all banks.
#define LINE (CHUNK + 1)
#define WEIGHTS_LINE (TILE_KEYS + 1)
#define KEYS_AT (BLOCK_QUERIES * LINE)
#define MAXIMA_AT (KEYS_AT + TILE_KEYS * LINE)
#define WEIGHTS_AT (MAXIMA_AT + QUERIES_PER_THREAD * THREADS)
#define MINUS_INFINITY (-float_of(INFINITY_BITS))
// This weight marks a key that a query does not meet, whose value then takes no part even as NaN.
#define UNMET (-1.0F)

// As in schema/ops/attention.h.
enum { kNoMask, kBoolean, kInverse, kReal };

typedef struct {
  Index batch, head, first_query, first_value;
  int row, lane;  // The thread's queries start at that row of the block.
  float scores[QUERIES_PER_THREAD][KEYS_PER_THREAD];
  float largest[QUERIES_PER_THREAD], total[QUERIES_PER_THREAD];
  float sums[QUERIES_PER_THREAD][VALUES_PER_THREAD];
} Tile;

INLINE Index keys_met(Index query) {
  return IS_CAUSAL ? least(query + 1 + KEYS - QUERIES, KEYS) : KEYS;
}

// Brings a chunk of the lines from `first` on, of which there are `end`. The rest arrives as zeros.
INLINE void stage(LOCAL Word* to, int lines, GLOBAL const char* from, Index pitch, Index first,
                  Index end, Index column) {
  for (int at = thread_number(); at < lines * CHUNK; at += THREADS) {
    const Index line = first + at / CHUNK;
    const Index own = column + at % CHUNK;
    to[at / CHUNK * LINE + at % CHUNK] =
        line < end && own < DIM ? bits_of(read_real(TYPE, from, line * pitch + own)) : 0;
  }
}

INLINE void multiply_keys(Tile* tile, GLOBAL const char* queries, GLOBAL const char* keys,
                          Index first_key, LOCAL Word* staged) {
  UNROLL_ALL for (int at = 0; at < QUERIES_PER_THREAD * KEYS_PER_THREAD; ++at)
      tile->scores[at / KEYS_PER_THREAD][at % KEYS_PER_THREAD] = 0;
  UNROLL_BY(1) for (Index column = 0; column < DIM; column += CHUNK) {
    synchronise();
    stage(staged, BLOCK_QUERIES, queries, QUERY_ROW, tile->first_query, QUERIES, column);
    stage(staged + KEYS_AT, TILE_KEYS, keys, KEY_ROW, first_key, KEYS, column);
    synchronise();
    UNROLL_BY(4) for (int step = 0; step < CHUNK; ++step) {
      UNROLL_ALL for (int at = 0; at < QUERIES_PER_THREAD * KEYS_PER_THREAD; ++at) {
        const int i = at / KEYS_PER_THREAD;
        const int j = at % KEYS_PER_THREAD;
        tile->scores[i][j] +=
            float_of(staged[(tile->row + i) * LINE + step]) *
            float_of(staged[KEYS_AT + (tile->lane + j * KEY_THREADS) * LINE + step]);
      }
    }
  }
}

INLINE float score_of(float product, GLOBAL const char* mask, Index query, Index key) {
  float score = rounded_product(product, float_of(SCALE_BITS));
  if (SOFTCAP_BITS != 0)
    score = float_of(SOFTCAP_BITS) * MATHS(tanh)(quotient(score, float_of(SOFTCAP_BITS)));
  const Index at = query * MASK_ROW + key;
  if (MASK == kReal) return score + read_real(TYPE, mask, at);
  const bool is_left_out = MASK != kNoMask && (READ(mask + at) != 0) != (MASK == kBoolean);
  return is_left_out ? float_of(FILL_BITS) : score;
}

// Turns the products into weights in shared memory, and scales the sums to match.
INLINE void weigh_keys(Tile* tile, GLOBAL const char* mask, Index first_key, LOCAL Word* staged) {
  LOCAL Word* maxima = staged + MAXIMA_AT + tile->row * KEY_THREADS;
  UNROLL_ALL for (int i = 0; i < QUERIES_PER_THREAD; ++i) {
    const Index query = least(tile->first_query + tile->row + i, QUERIES - 1);
    float largest = tile->largest[i];
    UNROLL_ALL for (int j = 0; j < KEYS_PER_THREAD; ++j) {
      const Index key = first_key + tile->lane + j * KEY_THREADS;
      if (key >= keys_met(query)) continue;
      tile->scores[i][j] = score_of(tile->scores[i][j], mask, query, key);
      largest = MATHS(fmax)(largest, tile->scores[i][j]);
    }
    maxima[i * KEY_THREADS + tile->lane] = bits_of(largest);
  }
  synchronise();
  UNROLL_ALL for (int i = 0; i < QUERIES_PER_THREAD; ++i) {
    float largest = MINUS_INFINITY;
    for (int lane = 0; lane < KEY_THREADS; ++lane)
      largest = MATHS(fmax)(largest, float_of(maxima[i * KEY_THREADS + lane]));
    const float base = largest == MINUS_INFINITY ? 0 : largest;
    const float factor = MATHS(exp)(tile->largest[i] - base);
    tile->largest[i] = largest;
    tile->total[i] *= factor;
    UNROLL_ALL for (int j = 0; j < VALUES_PER_THREAD; ++j) tile->sums[i][j] *= factor;
    UNROLL_ALL for (int j = 0; j < KEYS_PER_THREAD; ++j) {
      const int own = tile->lane + j * KEY_THREADS;
      const bool is_met = first_key + own < keys_met(tile->first_query + tile->row + i);
      staged[WEIGHTS_AT + (tile->row + i) * WEIGHTS_LINE + own] =
          bits_of(is_met ? MATHS(exp)(tile->scores[i][j] - base) : UNMET);
    }
  }
  synchronise();
}

INLINE void add_values(Tile* tile, GLOBAL const char* values, Index first_key, int keys,
                       LOCAL const Word* weights) {
  float totals[QUERIES_PER_THREAD] = {0};
  // With one tile the count is known, and unrolling by a part of it makes PoCL 6 abort.
  UNROLL_BY(KEYS > TILE_KEYS ? 4 : 1) for (int key = 0; key < keys; ++key) {
    float own[VALUES_PER_THREAD];
    UNROLL_ALL for (int j = 0; j < VALUES_PER_THREAD; ++j) {
      const Index column = least(tile->first_value + tile->lane + j * KEY_THREADS, VALUE_DIM - 1);
      own[j] = read_real(TYPE, values, (first_key + key) * VALUE_ROW + column);
    }
    UNROLL_ALL for (int i = 0; i < QUERIES_PER_THREAD; ++i) {
      const float weight = float_of(weights[(tile->row + i) * WEIGHTS_LINE + key]);
      if (IS_CAUSAL && weight == UNMET) continue;
      totals[i] += weight;
      UNROLL_ALL for (int j = 0; j < VALUES_PER_THREAD; ++j) tile->sums[i][j] += weight * own[j];
    }
  }
  UNROLL_ALL for (int i = 0; i < QUERIES_PER_THREAD; ++i) tile->total[i] += totals[i];
}

KERNEL(THREADS)
attend(GLOBAL const char* queries, GLOBAL const char* keys, GLOBAL const char* values,
       GLOBAL const char* mask, GLOBAL char* output) {
  SHARED_WORDS(staged, WEIGHTS_AT + BLOCK_QUERIES * WEIGHTS_LINE);
  Tile tile;
  tile.batch = block_number();
  tile.first_value = take(&tile.batch, CEIL_DIV(VALUE_DIM, VALUES_PER_THREAD * KEY_THREADS)) *
                     VALUES_PER_THREAD * KEY_THREADS;
  tile.first_query = take(&tile.batch, CEIL_DIV(QUERIES, BLOCK_QUERIES)) * BLOCK_QUERIES;
  tile.head = take(&tile.batch, HEADS);
  tile.row = thread_number() / KEY_THREADS * QUERIES_PER_THREAD;
  tile.lane = thread_number() % KEY_THREADS;
  queries += (tile.batch * QUERY_BATCH + tile.head * QUERY_HEAD) * BYTES_OF(TYPE);
  keys += (tile.batch * KEY_BATCH + tile.head / GROUP * KEY_HEAD) * BYTES_OF(TYPE);
  values += (tile.batch * VALUE_BATCH + tile.head / GROUP * VALUE_HEAD) * BYTES_OF(TYPE);
  mask += (tile.batch * MASK_BATCH + tile.head * MASK_HEAD) * (MASK == kReal ? BYTES_OF(TYPE) : 1);
  UNROLL_ALL for (int i = 0; i < QUERIES_PER_THREAD; ++i) {
    tile.largest[i] = MINUS_INFINITY;
    tile.total[i] = 0;
    UNROLL_ALL for (int j = 0; j < VALUES_PER_THREAD; ++j) tile.sums[i][j] = 0;
  }
  const Index end = keys_met(tile.first_query + BLOCK_QUERIES - 1);
  UNROLL_BY(1) for (Index first = 0; first < end; first += TILE_KEYS) {
    multiply_keys(&tile, queries, keys, first, staged);
    weigh_keys(&tile, mask, first, staged);
    add_values(&tile, values, first, least(TILE_KEYS, end - first), staged + WEIGHTS_AT);
  }
  UNROLL_ALL for (int at = 0; at < QUERIES_PER_THREAD * VALUES_PER_THREAD; ++at) {
    const int i = at / VALUES_PER_THREAD;
    const Index query = tile.first_query + tile.row + i;
    const Index column = tile.first_value + tile.lane + at % VALUES_PER_THREAD * KEY_THREADS;
    if (query >= QUERIES || column >= VALUE_DIM) continue;
    write_real(TYPE, output,
               tile.batch * OUTPUT_BATCH + tile.head * OUTPUT_HEAD + query * OUTPUT_ROW + column,
               tile.total[i] == 0 ? float_of(EMPTY_BITS)
                                  : quotient(tile.sums[i][at % VALUES_PER_THREAD], tile.total[i]));
  }
}
