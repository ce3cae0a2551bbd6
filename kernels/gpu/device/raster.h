// Which part of the output a block has. The including file has the Block.
//
// Blocks go down a band of RASTER tiles, and then across. So those that run at the same time cover
// a patch that is nearer a square than a strip, and share more of both matrices in the last cache.
#pragma once

#define TILES_DOWN CEIL_DIV(ROWS, BLOCK_ROWS)
#define TILES_ACROSS CEIL_DIV(COLUMNS, BLOCK_COLUMNS)

INLINE void place_block(Block* block, Index number) {
  Index band = take(&number, TILES_DOWN * TILES_ACROSS);
  Index own = take(&band, RASTER * TILES_ACROSS);
  const Index height =
      TILES_DOWN % RASTER == 0 ? RASTER : least(RASTER, TILES_DOWN - band * RASTER);
  block->first_row = (band * RASTER + take(&own, height)) * BLOCK_ROWS;
  block->first_column = own * BLOCK_COLUMNS;
  block->split = take(&number, SPLIT_K);
  block->part = part_numbered(number);
}

// Shares out the tiles of the reduction among SPLIT_K blocks. The last may get none.
INLINE void share_tiles(Block* block, Index tiles) {
  const Index share = CEIL_DIV(tiles, SPLIT_K);
  block->first_tile = block->split * share;
  block->tiles = least(share, tiles - block->first_tile);
}
