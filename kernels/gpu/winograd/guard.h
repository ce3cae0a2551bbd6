// The guard, by the rule of cpu/winograd/verdicts.h: an output keeps Winograd's value only if the
// largest input in its own window is not far below the largest in its patch. The others get plain
// sums. These arrays serve it:
//
//   PLAIN_AT     of the weights     [tap][input channel][output channel], widened to floats
//   FILTERS_AT   of the weights     [trait][output channel], what the guard needs to know of each
//   TRAITS_AT    of the workspace   [trait][group], the worst of those
//   PIXELS_AT    of the workspace   [image][pixel][group], the bits of the largest magnitude, with
//                                   the sign set if any input is negative
//   VERDICTS_AT  of the workspace   [patch][plane][group][2], a bit for each output to redo
#pragma once

#include "kernels/gpu/winograd/patches.h"

enum { kExposure, kCeiling, kHasNegative };

#define SIGN_BIT 0x80000000U
// Beside the outputs' bits: no weight and no input is negative, so no sum may be.
#define UNSIGNED_BIT 63

CONSTANT float kGainsDeep[] = {GAINS_D};
CONSTANT float kGainsDown[] = {GAINS_H};
CONSTANT float kGainsAcross[] = {GAINS_W};
CONSTANT float kVariancesDeep[] = {TAP_VARIANCES_D};
CONSTANT float kVariancesDown[] = {TAP_VARIANCES_H};
CONSTANT float kVariancesAcross[] = {TAP_VARIANCES_W};

INLINE Word larger(Word a, Word b) { return a > b ? a : b; }
// Minus zero is not negative.
INLINE Word sign_of(Word bits) { return bits > SIGN_BIT ? SIGN_BIT : 0; }

INLINE Index plain_at(Index tap, Index word, Index channel) {
  return PLAIN_AT + (tap * GROUP_IN + word) * OUT_CHANNELS + channel;
}

// How many times more than an average tap it can add to the variance of an error.
INLINE float excess_of(Index tap) {
  return kVariancesDeep[tap / (FILTER_H * FILTER_W) % TAPS_D] *
             kVariancesDown[tap / FILTER_W % FILTER_H] * kVariancesAcross[tap % FILTER_W] -
         1;
}
INLINE float greater(float a, float b) { return a > b ? a : b; }

// A thread for each filter, whose traits Patches::add_guard() explains. One that is not finite is
// left out, since its channel ends as NaN.
KERNEL(ITEM_THREADS) survey_filters(GLOBAL Word* words) {
  const Index channel = item_number();
  if (channel >= OUT_CHANNELS) return;
  Word largest = 0;
  Word sign = 0;
  UNROLL_BY(1) for (Index at = 0; at < TAPS * GROUP_IN; ++at) {
    largest = larger(largest, words[plain_at(0, at, channel)] & ~SIGN_BIT);
    sign |= sign_of(words[plain_at(0, at, channel)]);
  }
  GLOBAL Word* traits = words + FILTERS_AT + channel;
  // Without a way out of its own, this case makes the compiler of PoCL 6 abort.
  if (largest == 0 || largest >= INFINITY_BITS) {
    traits[kExposure * OUT_CHANNELS] = 0;
    traits[kCeiling * OUT_CHANNELS] = bits_of((float)LARGEST_PRODUCT);
    traits[kHasNegative * OUT_CHANNELS] = 0;
    return;
  }
  const float unit = float_of(larger(largest, 0x00800000U));
  float total = 0;
  float squares = 0;
  float squared_sums = 0;
  float excess_squares = 0;
  float excess_squared_sums = 0;
  Index used = 0;
  UNROLL_BY(1) for (Index tap = 0; tap < TAPS; ++tap) {
    float sum = 0;
    float own_squares = 0;
    UNROLL_BY(1) for (Index word = 0; word < GROUP_IN; ++word) {
      const float weight = float_of(words[plain_at(tap, word, channel)]) / unit;
      sum += weight;
      total += weight < 0 ? -weight : weight;
      own_squares += weight * weight;
      used += weight != 0 && used < GROUP_IN ? 1 : 0;
    }
    squares += own_squares;
    squared_sums += sum * sum;
    excess_squares = greater(excess_squares, own_squares * excess_of(tap));
    excess_squared_sums = greater(excess_squared_sums, sum * sum * excess_of(tap));
  }
  squares += excess_squares;
  squared_sums += excess_squared_sums;
  const float terms = (float)used;
  const float spread =
      (terms + TRANSFORM_ROUNDINGS) * squares + (terms / 3 + TRANSFORM_ROUNDINGS) * squared_sums;
  // A device may take subnormal weights for zeros.
  const float size = total > 0 ? total * unit : 0;
  traits[kExposure * OUT_CHANNELS] =
      bits_of(total > 0 ? (float)EXPOSURE * square_root(spread) / total : 0);
  traits[kCeiling * OUT_CHANNELS] = bits_of((float)LARGEST_PRODUCT / (size > 1 ? size : 1));
  traits[kHasNegative * OUT_CHANNELS] = sign;
}

// A thread for each pixel and group. The first of each group also gathers its filters' traits.
KERNEL(ITEM_THREADS)
measure_pixels(GLOBAL const Unit* input, GLOBAL const Word* words, GLOBAL Word* workspace) {
  Index image = item_number();
  const Index group = take(&image, GROUPS);
  const Index pixel = take(&image, IN_PIXELS);
  if (image >= IMAGES) return;
  Word largest = 0;
  Word sign = 0;
  UNROLL_BY(4) for (Index word = 0; word < GROUP_IN; ++word) {
    const Word bits =
        gather_word(input + pixel_at(image, pixel), CHANNEL_STRIDE, group * GROUP_IN + word, 1);
    largest = larger(largest, bits & ~SIGN_BIT);
    sign |= sign_of(bits);
  }
  workspace[PIXELS_AT + item_number()] = largest | sign;
  if (item_number() >= GROUPS) return;

  Word exposure = 0;
  Word ceiling = INFINITY_BITS;
  Word has_negative = 0;
  UNROLL_BY(4) for (Index i = 0; i < GROUP_OUT; ++i) {
    GLOBAL const Word* traits = words + FILTERS_AT + group * GROUP_OUT + i;
    exposure = larger(exposure, READ(traits + kExposure * OUT_CHANNELS));
    ceiling = ~larger(~ceiling, ~READ(traits + kCeiling * OUT_CHANNELS));
    has_negative |= READ(traits + kHasNegative * OUT_CHANNELS);
  }
  workspace[TRAITS_AT + kExposure * GROUPS + group] = exposure;
  workspace[TRAITS_AT + kCeiling * GROUPS + group] = ceiling;
  workspace[TRAITS_AT + kHasNegative * GROUPS + group] = has_negative;
}

// What measure_pixels() makes of a box of inputs, whose first is that of the output `corner`.
INLINE Word measure_box(GLOBAL const Word* workspace, Corner corner, Index group, int deep,
                        int high, int wide) {
  Word largest = 0;
  Word sign = 0;
  UNROLL_BY(1) for (int at = 0; at < deep * high * wide; ++at) {
    const Index pixel = source_of(corner, at / (high * wide), at / wide % high, at % wide);
    if (pixel < 0) continue;
    const Word bits = workspace[PIXELS_AT + (corner.image * IN_PIXELS + pixel) * GROUPS + group];
    largest = larger(largest, bits & ~SIGN_BIT);
    sign |= bits & SIGN_BIT;
  }
  return largest | sign;
}

INLINE Index verdict_at(Index patch, Index plane, Index group) {
  return VERDICTS_AT + ((patch * TILE_D + plane) * GROUPS + group) * 2;
}

// Writes the verdict on one plane of a patch's outputs.
INLINE void judge_plane(GLOBAL Word* workspace, Index patch, Index plane, Index group) {
  const Corner corner = corner_of(patch);
  const Word whole = measure_box(workspace, corner, group, SPAN_D, SPAN_H, SPAN_W);
  const Word largest = whole & ~SIGN_BIT;
  GLOBAL const Word* traits = workspace + TRAITS_AT + group;
  const Word ceiling = traits[kCeiling * GROUPS];
  const bool overflows = largest > ceiling || float_of(ceiling) < 1;
  const float exposed = float_of(largest) * float_of(traits[kExposure * GROUPS]);
  const bool is_signed = ((whole & SIGN_BIT) | traits[kHasNegative * GROUPS]) != 0;
  unsigned long verdict = is_signed ? 0 : 1UL << UNSIGNED_BIT;
  UNROLL_BY(1) for (int i = 0; i < TILE_H * TILE_W; ++i) {
    const Corner own = output_in(corner, plane, i);
    if (own.y >= OUT_H || own.x >= OUT_W) continue;
    const float gain = kGainsDeep[plane] * kGainsDown[i / TILE_W] * kGainsAcross[i % TILE_W];
    const Word window = measure_box(workspace, own, group, FILTER_D, FILTER_H, FILTER_W);
    // A window of zeros must fail even where the product underflows.
    if (overflows || (window & ~SIGN_BIT) < larger(bits_of(exposed * gain), largest > 0))
      verdict |= 1UL << i;
  }
  workspace[verdict_at(patch, plane, group)] = (Word)verdict;
  workspace[verdict_at(patch, plane, group) + 1] = (Word)(verdict >> 32);
}

INLINE unsigned long verdict_on(GLOBAL const Word* workspace, Index patch, Index plane,
                                Index group) {
  GLOBAL const Word* words = workspace + verdict_at(patch, plane, group);
  return READ(words) | (unsigned long)READ(words + 1) << 32;
}

INLINE float plain_sum(GLOBAL const Unit* input, GLOBAL const Word* words, Corner output,
                       Index channel) {
  float sum = 0;
  UNROLL_BY(1) for (int tap = 0; tap < TAPS; ++tap) {
    const Index pixel =
        source_of(output, tap / (FILTER_H * FILTER_W), tap / FILTER_W % FILTER_H, tap % FILTER_W);
    if (pixel < 0) continue;
    float part = 0;
    UNROLL_BY(4) for (Index word = 0; word < GROUP_IN; ++word) {
      part += float_of(gather_word(input + pixel_at(output.image, pixel), CHANNEL_STRIDE,
                                   channel / GROUP_OUT * GROUP_IN + word, 1)) *
              float_of(READ(words + plain_at(tap, word, channel)));
    }
    sum += part;
  }
  return sum;
}
