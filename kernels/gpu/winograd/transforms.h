// Winograd's three transforms. A thread makes one plane of a patch's points, or of its outputs, for
// one channel: it first combines the planes along the depth, and then works in registers.
//
//   U  a matrix for each point and group, as weight_at() lays it out
//   V  [point][group][patch][word]
//   M  [point][patch][output channel]
#pragma once

#include "kernels/gpu/winograd/guard.h"

// Defines name(in, out): `rows` sums over `columns` values, for each of `runs`. The result is
// transposed, so a second call takes the other axis. Zeros of the matrix cost nothing.
#define DEFINE_TRANSFORM(name, Type, rows, columns, runs, ...)            \
  INLINE void name(const Type* in, Type* out) {                           \
    const Type matrix[] = {__VA_ARGS__};                                  \
    UNROLL_ALL for (int at = 0; at < (rows) * (runs); ++at) {             \
      Type sum = 0;                                                       \
      UNROLL_ALL for (int i = 0; i < (columns); ++i) {                    \
        const Type factor = matrix[at / (runs) * (columns) + i];          \
        if (factor != 0) sum += factor * in[at % (runs) * (columns) + i]; \
      }                                                                   \
      out[at] = sum;                                                      \
    }                                                                     \
  }
DEFINE_TRANSFORM(filter_across, Wide, SPAN_W, FILTER_W, FILTER_H, FILTER_MATRIX_W)
DEFINE_TRANSFORM(filter_down, Wide, SPAN_H, FILTER_H, SPAN_W, FILTER_MATRIX_H)
DEFINE_TRANSFORM(input_across, float, SPAN_W, SPAN_W, SPAN_H, INPUT_MATRIX_W)
DEFINE_TRANSFORM(input_down, float, SPAN_H, SPAN_H, SPAN_W, INPUT_MATRIX_H)
DEFINE_TRANSFORM(output_across, float, TILE_W, SPAN_W, SPAN_H, OUTPUT_MATRIX_W)
DEFINE_TRANSFORM(output_down, float, TILE_H, SPAN_H, TILE_W, OUTPUT_MATRIX_H)

// Which row of these a thread needs is not known beforehand.
CONSTANT Wide kFilterDeep[] = {FILTER_MATRIX_D};
CONSTANT float kInputDeep[] = {INPUT_MATRIX_D};
CONSTANT float kOutputDeep[] = {OUTPUT_MATRIX_D};

// In float64, so that the weights are rounded only once.
KERNEL(ITEM_THREADS) pack_weights(GLOBAL const Unit* weights, GLOBAL Word* words) {
  Index plane = item_number();
  const Index word = take(&plane, GROUP_WORDS);
  const Index channel = take(&plane, OUT_CHANNELS);
  if (plane >= SPAN_D) return;
  Wide taps[FILTER_H * FILTER_W] = {0};
  UNROLL_BY(1) for (int z = 0; z < FILTER_D; ++z) {
    const Wide factor = kFilterDeep[plane * FILTER_D + z];
    UNROLL_ALL for (int i = 0; i < FILTER_H * FILTER_W; ++i) {
      const Word bits = filter_word(weights, 0, channel, z * FILTER_H * FILTER_W + i, word);
      taps[i] += factor * float_of(bits);
      if (plane == 0 && word < GROUP_IN)
        words[plain_at(z * FILTER_H * FILTER_W + i, word, channel)] = bits;
    }
  }
  Wide lines[SPAN_W * FILTER_H];
  Wide points[PLANE_POINTS];
  filter_across(taps, lines);
  filter_down(lines, points);
  UNROLL_ALL for (int i = 0; i < PLANE_POINTS; ++i) {
    words[weight_at((plane * PLANE_POINTS + i) * OUT_CHANNELS + channel, word, GROUP_WORDS)] =
        bits_of((float)points[i]);
  }
}

KERNEL(ITEM_THREADS) transform_inputs(GLOBAL const Unit* input, GLOBAL Word* workspace) {
  Index patch = item_number();
  const Index word = take(&patch, GROUP_WORDS);
  const Index group = take(&patch, GROUPS);
  const Index plane = take(&patch, SPAN_D);
  if (patch >= ROWS) return;
  if (word == 0 && plane < TILE_D) judge_plane(workspace, patch, plane, group);
  const Corner corner = corner_of(patch);
  float pixels[PLANE_POINTS] = {0};
  UNROLL_BY(1) for (int i = 0; i < SPAN_D; ++i) {
    const Index z = corner.z + i - PAD_D;
    const float factor = SPAN_D == 1 ? 1 : kInputDeep[plane * SPAN_D + i];
    if (factor == 0 || z < 0 || z >= IN_D || word >= GROUP_IN) continue;
    UNROLL_ALL for (int at = 0; at < PLANE_POINTS; ++at) {
      const Index y = corner.y + at / SPAN_W - PAD_H;
      const Index x = corner.x + at % SPAN_W - PAD_W;
      if (y < 0 || y >= IN_H || x < 0 || x >= IN_W) continue;
      pixels[at] +=
          factor * float_of(gather_word(input + pixel_at(corner.image, (z * IN_H + y) * IN_W + x),
                                        CHANNEL_STRIDE, group * GROUP_IN + word, 1));
    }
  }
  float lines[PLANE_POINTS];
  input_across(pixels, lines);
  input_down(lines, pixels);
  UNROLL_ALL for (int i = 0; i < PLANE_POINTS; ++i) {
    workspace[INPUT_AT +
              (((plane * PLANE_POINTS + i) * GROUPS + group) * ROWS + patch) * GROUP_WORDS + word] =
        bits_of(pixels[i]);
  }
}

INLINE void write_output(const Output* output, Corner pixel, Index channel, float sum) {
  const Index at = output_at(pixel.image, (pixel.z * OUT_H + pixel.y) * OUT_W + pixel.x, channel);
  const Sum sums[1] = {sum};
  if (pixel.y < OUT_H && pixel.x < OUT_W) write_run(output, sums, 1, at, channel);
}

KERNEL(ITEM_THREADS)
transform_outputs(GLOBAL const Unit* input, GLOBAL const Word* words, OUTPUT_PARAMETERS) {
  Index patch = item_number();
  const Index channel = take(&patch, OUT_CHANNELS);
  const Index plane = take(&patch, TILE_D);
  const Corner corner = corner_of(patch);
  if (patch >= ROWS || corner.z + plane >= OUT_D) return;
  float points[PLANE_POINTS] = {0};
  UNROLL_BY(1) for (int i = 0; i < SPAN_D; ++i) {
    const float factor = SPAN_D == 1 ? 1 : kOutputDeep[plane * SPAN_D + i];
    if (factor == 0) continue;
    UNROLL_ALL for (int at = 0; at < PLANE_POINTS; ++at) {
      points[at] += factor * float_of(READ(workspace + SUMS_AT +
                                           ((i * PLANE_POINTS + at) * ROWS + patch) * OUT_CHANNELS +
                                           channel));
    }
  }
  float lines[TILE_W * SPAN_H];
  output_across(points, lines);
  output_down(lines, points);
  const Output output = open_output(OUTPUT_ARGUMENTS);
  const unsigned long verdict = verdict_on(workspace, patch, plane, channel / GROUP_OUT);
  UNROLL_ALL for (int i = 0; i < TILE_H * TILE_W; ++i) {
    const float sum = verdict >> UNSIGNED_BIT != 0 && points[i] < 0 ? 0 : points[i];
    write_output(&output, output_in(corner, plane, i), channel, sum);
  }
  UNROLL_BY(1) for (int i = 0; (verdict << 1 >> 1) >> i != 0; ++i) {
    const Corner own = output_in(corner, plane, i);
    if ((verdict >> i & 1) != 0)
      write_output(&output, own, channel, plain_sum(input, words, own, channel));
  }
}
