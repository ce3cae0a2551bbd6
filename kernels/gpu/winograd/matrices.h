// Winograd convolution on one to three axes, in three main launches: the inputs of every patch to
// its points, a GEMM of patches by channels for each point and group, and the products back to
// outputs. This is all but the GEMM's kernel, which each back end has for itself.
#pragma once

#include "kernels/gpu/winograd/transforms.h"

// The matrices, as in device/windows.h. A part is a point and a group.
#define COLUMNS GROUP_OUT

typedef struct {
  Index number, steps;
} Part;
typedef struct {
  Index at;
} Row;
typedef struct {
  bool exists;
  Index input, weight;
} Step;

INLINE Part part_numbered(Index number) {
  const Part part = {number, GROUP_WORDS};
  return part;
}
INLINE Row row_of(const Part* part, Index number) {
  const Row row = {(part->number * ROWS + number) * GROUP_WORDS};
  return row;
}
INLINE Step step_of(const Part* part, Index number) {
  const Step step = {number < part->steps, number, number};
  return step;
}
#define reads(row, step) ((step)->exists)
INLINE Index column_at(const Part* part, Index column) {
  return weight_at(part->number * GROUP_OUT + column, 0, GROUP_WORDS);
}

INLINE Index product_at(const Part* part, Index row, Index column) {
  return SUMS_AT + (part->number / GROUPS * ROWS + row) * OUT_CHANNELS +
         part->number % GROUPS * GROUP_OUT + column;
}
