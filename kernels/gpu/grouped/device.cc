// Convolution with narrow groups, depthwise included. Their products are too small for tiles in
// shared memory, so a thread takes a few pixels of a line by a few channels of one group straight
// from the caches. Neighbouring threads lie side by side in the tensors, in either layout.
//
//   for each row of taps that meets the input, each HELD_TAPS of it and each LOAD_WORDS channels
//     read each input pixel once, and add it to every sum that those taps link it to
//
// In a depthwise convolution with channels last, a thread's channels are those of several groups,
// whose inputs come in one load. The weights are packed as [tap][input channel][output channel].
// Integers lose their zero points, and halves are widened.
#include "kernels/gpu/device/epilogue.h"

#define SLOTS (OUT_CHANNELS / CHANNELS_PER_THREAD)
#define PIXEL_STEP (TRANSPOSED ? 1 : STRIDE_W)

// The inputs in registers are every pixel of the span, or with one tap only those that it reads.
#define HELD_STEP (HELD_TAPS > 1 ? PIXEL_STEP : 1)
#define SPAN ((PIXELS_PER_THREAD - 1) * HELD_STEP + (HELD_TAPS - 1) * DILATION_W + 1)

// One load brings so many channels of a pixel.
#define LOADED (DEPTHWISE ? CHANNELS_PER_THREAD : LOAD_WORDS)
#define STORE_WIDTH (WRITES_RUNS(CHANNELS_PER_THREAD) ? CHANNELS_PER_THREAD : 1)

// A thread for each word.
KERNEL(ITEM_THREADS)
pack_weights(GLOBAL const Unit* weights, GLOBAL Word* words, GLOBAL const Word* packed) {
  Index item = item_number();
  if (item >= TAPS * GROUP_IN * OUT_CHANNELS) return;
  const Index channel = take(&item, OUT_CHANNELS);
  const Index word = take(&item, GROUP_IN);
  const Word bits = filter_word(weights, 0, channel, item, word);
  words[item_number()] = whole_of(WEIGHT_TYPE, bits) -
                         (HAS_ZERO_POINTS ? parameter(packed, WEIGHT_ZEROS_AT + channel) : 0);
}

INLINE void read_pixel(Word* to, GLOBAL const Unit* from, bool inside, Word zero) {
  Word units[LOADED + 3] = {0};
  if (inside) read_bytes(units, from, LOADED * UNIT_BYTES);
  UNROLL_ALL for (int i = 0; i < LOADED; ++i) to[i] =
      whole_of(INPUT_TYPE, widened(element_in(units, i, UNIT_BYTES))) - (inside ? zero : 0);
}

// `first` is the position in `line` that the first pixel reads at the first of the taps.
INLINE void add_taps(Sum* sums, GLOBAL const Unit* line, Index first, GLOBAL const Word* weights,
                     Word zero) {
  Word inputs[SPAN][LOADED];
  UNROLL_ALL for (int i = 0; i < SPAN; ++i) {
    const Index x = first + i * (PIXEL_STEP / HELD_STEP);
    read_pixel(inputs[i], line + x * IN_PITCH, x >= 0 && x < IN_W, zero);
  }
  UNROLL_ALL for (int at = 0; at < HELD_TAPS * LOAD_WORDS; ++at) {
    const int tap = at / LOAD_WORDS;
    const int word = at % LOAD_WORDS;
    GLOBAL const Word* from = weights + (tap * GROUP_IN + word) * OUT_CHANNELS;
    Word held[CHANNELS_PER_THREAD + 3];
    UNROLL_ALL for (int j = 0; j < CHANNELS_PER_THREAD; ++j) {
      if (CHANNELS_PER_THREAD % 4 != 0) held[j] = READ(from + j);
      if (CHANNELS_PER_THREAD % 4 == 0 && j % 4 == 0) read_quad(held + j, from + j);
    }
    UNROLL_ALL for (int i = 0; i < PIXELS_PER_THREAD * CHANNELS_PER_THREAD; ++i) {
      const int own = i % CHANNELS_PER_THREAD;
      const int pixel = i / CHANNELS_PER_THREAD * HELD_STEP + tap * DILATION_W;
      sums[i] = dot_words(inputs[pixel][DEPTHWISE ? own : word], held[own], sums[i]);
    }
  }
}

KERNEL(THREADS) convolve(GLOBAL const Unit* input, GLOBAL const Word* weights, OUTPUT_PARAMETERS) {
  const Axis depth = axis_numbered(0);
  const Axis height = axis_numbered(1);
  const Axis width = axis_numbered(2);
  Index item = block_number() * THREADS + thread_number();
  Index slot = OUTPUT_CHANNELS_FIRST ? 0 : take(&item, SLOTS);
  const Index place =
      take(&item, CEIL_DIV(places_of(width), PIXELS_PER_THREAD)) * PIXELS_PER_THREAD;
  const Index phase = take(&item, phases_of(width));
  const Index y = take(&item, OUT_H);
  const Index z = take(&item, OUT_D);
  if (OUTPUT_CHANNELS_FIRST) slot = take(&item, SLOTS);
  if (item >= IMAGES) return;
  const Index channel = slot * CHANNELS_PER_THREAD;
  const Word zero = HAS_ZERO_POINTS ? parameter(packed, kInputZero) : 0;
  input += pixel_at(item, 0) + channel / GROUP_OUT * GROUP_IN * CHANNEL_STRIDE;

  Sum sums[PIXELS_PER_THREAD * CHANNELS_PER_THREAD] = {0};
  UNROLL_BY(UNROLL) for (Index row = 0; row < FILTER_D * FILTER_H; ++row) {
    // An output's own position serves as its phase, with place 0.
    const Index from_z = (TRANSPOSED ? 0 : z * STRIDE_D) + shift_of(depth, z, row / FILTER_H);
    const Index from_y = (TRANSPOSED ? 0 : y * STRIDE_H) + shift_of(height, y, row % FILTER_H);
    if (!links(depth, z, row / FILTER_H) || !links(height, y, row % FILTER_H) ||
        !holds(depth, from_z) || !holds(height, from_y))
      continue;
    GLOBAL const Unit* line = input + (from_z * IN_H + from_y) * IN_W * IN_PITCH;
    UNROLL_BY(1) for (Index tap = 0; tap < FILTER_W; tap += HELD_TAPS) {
      if (!links(width, phase, tap)) continue;
      UNROLL_BY(HELD_TAPS > 1 ? 2 : 8) for (Index word = 0; word < GROUP_IN; word += LOAD_WORDS) {
        add_taps(sums, line + word * CHANNEL_STRIDE,
                 origin_of(width, place) + shift_of(width, phase, tap),
                 weights + ((row * FILTER_W + tap) * GROUP_IN + word) * OUT_CHANNELS + channel,
                 zero);
      }
    }
  }

  const Output output = open_output(OUTPUT_ARGUMENTS);
  UNROLL_ALL for (int i = 0; i < PIXELS_PER_THREAD * CHANNELS_PER_THREAD; i += STORE_WIDTH) {
    const Index x = output_of(width, phase, place + i / CHANNELS_PER_THREAD);
    const Index own = channel + i % CHANNELS_PER_THREAD;
    const Index at = output_at(item, (z * OUT_H + y) * OUT_W + x, own);
    if (x < OUT_W) write_run(&output, sums + i, STORE_WIDTH, at, own);
  }
}
