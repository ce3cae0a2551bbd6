// How a block's tiles of both matrices lie in shared memory.
//
//        one stage          STAGES of them make a ring. While one is multiplied, the copies into
//   +-- DEPTH_BLOCK --+     the others are under way.
//   | BLOCK_ROWS      |
//   +-----------------+     A line is cut into quads of four words, which are permuted by its
//   | BLOCK_COLUMNS   |     number. So the same quad of eight lines covers all 32 banks. These are
//   +-----------------+     the swizzles of Hopper's own units, for lines of 32, 64 and 128 bytes.
//
// With COLUMNS_ACROSS the weights are halves that lie as [k][n], and stay so. Their part of a stage
// is then strips of up to 64 columns, each with a line for every half of the depth.
#pragma once

#define STAGE_WORDS ((BLOCK_ROWS + BLOCK_COLUMNS) * DEPTH_BLOCK)
#define QUADS (DEPTH_BLOCK / 4)
#define COLUMNS_ACROSS (READS_KN && PER_WORD == 2)
#define STRIP_QUADS (BLOCK_COLUMNS < 64 ? CEIL_DIV(BLOCK_COLUMNS, 8) : 8)
#define STRIP_WORDS (2 * DEPTH_BLOCK * STRIP_QUADS * 4)

// Lines that lie a multiple of 8 apart are permuted alike.
INLINE int swizzled(int line, int quad, int quads) {
  return (line * quads + (quad ^ (line / (8 / quads) & (quads - 1)))) * 4;
}
INLINE int quad_at(int line, int quad) { return swizzled(line, quad, QUADS); }
INLINE int quad_in_strips(int line, int quad) {
  return quad / STRIP_QUADS * STRIP_WORDS + swizzled(line, quad % STRIP_QUADS, STRIP_QUADS);
}
