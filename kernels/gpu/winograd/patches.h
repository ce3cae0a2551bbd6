// How the output is cut into patches, each of which one application of Winograd's algorithm gives.
#pragma once

#include "kernels/gpu/device/epilogue.h"

#define SPAN_D (TILE_D + FILTER_D - 1)
#define SPAN_H (TILE_H + FILTER_H - 1)
#define SPAN_W (TILE_W + FILTER_W - 1)
#define PLANE_POINTS (SPAN_H * SPAN_W)

// An output pixel, such as the first of a patch.
typedef struct {
  Index image, z, y, x;
} Corner;

INLINE Corner corner_of(Index patch) {
  Corner corner;
  corner.x = take(&patch, CEIL_DIV(OUT_W, TILE_W)) * TILE_W;
  corner.y = take(&patch, CEIL_DIV(OUT_H, TILE_H)) * TILE_H;
  corner.z = take(&patch, CEIL_DIV(OUT_D, TILE_D)) * TILE_D;
  corner.image = patch;
  return corner;
}

// The output numbered `number` in one plane of a patch. It may lie past the output's edge.
INLINE Corner output_in(Corner corner, Index plane, int number) {
  corner.z += plane;
  corner.y += number / TILE_W;
  corner.x += number % TILE_W;
  return corner;
}

// The input pixel that lies so far from the first that `corner` reads, or -1 in the padding.
INLINE Index source_of(Corner corner, Index deep, Index down, Index across) {
  const Index z = corner.z + deep - PAD_D;
  const Index y = corner.y + down - PAD_H;
  const Index x = corner.x + across - PAD_W;
  if (z < 0 || z >= IN_D || y < 0 || y >= IN_H || x < 0 || x >= IN_W) return -1;
  return (z * IN_H + y) * IN_W + x;
}
