// Plain sums, for the outputs that the guard has turned down. They are scattered, so a register
// tile is any few pixels by a few vectors of output channels, and each tap's inputs are first
// copied side by side.
#pragma once

#include "kernels/cpu/device/epilogue.h"
#include "kernels/cpu/winograd/verdicts.h"

namespace {

// Collects the pixels of one set, and computes its output channels in `columns` for them.
class PlainSums {
 public:
  HONE_INLINE PlainSums(const Input* input, const float* weights, const Output& output, Index set,
                        Range columns)
      : input_(input), weights_(weights), output_(output), set_(set), columns_(columns) {}

  HONE_INLINE void add(Index patch, const Verdict& verdict) {
    for (Index plane = 0; plane < TILE_D; ++plane) {
      for (auto bits = verdict.planes[plane]; bits != 0; bits &= bits - 1) {
        const Index number = __builtin_ctzll(bits);
        Corner& pixel = pixels_[count_++] = Corner::numbered(patch);
        pixel.z += plane * kCutD.apart();
        pixel.y += number / TILE_W * kCutH.apart();
        pixel.x += number % TILE_W * kCutW.apart();
        if (count_ == kPixels) flush();
      }
    }
  }

  HONE_INLINE void flush() {
    for (Index column = columns_.begin; count_ > 0 && column < columns_.end;
         column += kVectors * kLanes)
      compute_tile(column);
    count_ = 0;
  }

 private:
  static constexpr Index kPixels = 6;
  static constexpr Index kVectors = min(kSetVectors, kLanes == 16 ? 4 : 2);
  static constexpr Index kChunk = SETS == GROUPS ? min(kGroupIn, 256) : kSetIn;
  using Staged = float[kPixels][round_up(kChunk, kLanes)];

  // Copies what each pixel reads at `tap`, from input channel `first` on. False if all of it is
  // zero, as it mostly is in sparse data.
  HONE_INLINE bool stage(Index tap, Index first, Index count, Staged& staged) const {
    const Triple at = Triple::numbered(tap, FILTER_H, FILTER_W);
    Ints seen{};
    HONE_ROLLED for (Index row = 0; row < kPixels; ++row) {
      const Corner& pixel = pixels_[min(row, count_ - 1)];
      const Index z = kDepth.source(pixel.z, at.z);
      const Index y = kHeight.source(pixel.y, at.y);
      const Index x = kWidth.source(pixel.x, at.x);
      const bool inside = kDepth.holds(z) && kHeight.holds(y) && kWidth.holds(x);
      const Index from =
          (((pixel.image * IN_D + z) * IN_H + y) * IN_W + x) * IN_PITCH + set_ * kSetIn + first;
      for (Index i = 0; i < count; i += kLanes) {
        const Vec values =
            inside ? load_floats<kInputType>(input_ + from + i, 0, lanes_at<kSetIn>(first + i))
                   : Vec{};
        store(staged[row] + i, values);
        seen |= magnitude_of(values);
      }
    }
    return lanes_set(seen != 0) != 0;
  }

  __attribute__((noinline)) void compute_tile(Index column) const {
    Vec sums[kPixels][kVectors] = {};
    // Vectors past the last repeat it.
    Index offsets[kVectors];
    HONE_UNROLL for (Index v = 0; v < kVectors; ++v) offsets[v] =
        min(v, (columns_.end - 1 - column) / kLanes) * kFilterFloats;
    Staged staged;
    HONE_ROLLED for (Index at = 0; at < kTaps * ceil_div(kSetIn, kChunk); ++at) {
      // A row's taps run fastest, as they do in the weights.
      const Index first = at / FILTER_W % ceil_div(kSetIn, kChunk) * kChunk;
      const Index tap = at / FILTER_W / ceil_div(kSetIn, kChunk) * FILTER_W + at % FILTER_W;
      const Index count = min(kChunk, kSetIn - first);
      if (!stage(tap, first, count, staged)) continue;
      const float* weights = weights_ + plain_at(set_, column, first, tap);
      const auto add_step = [&](Index step, auto inputs_of) HONE_INLINED {
        Vec held[kVectors];
        HONE_UNROLL for (Index v = 0; v < kVectors; ++v) held[v] =
            load(weights + offsets[v] + step * FILTER_W * kLanes);
        HONE_UNROLL for (Index row = 0; row < kPixels; ++row) {
          const Vec inputs = inputs_of(staged[row]);
          HONE_UNROLL for (Index v = 0; v < kVectors; ++v) sums[row][v] =
              multiply_add(inputs, held[v], sums[row][v]);
        }
      };
      HONE_ROLLED for (Index step = 0; SETS == GROUPS && step < count; ++step)
          add_step(step, [&](const float* row) HONE_INLINED { return splat(row[step]); });
      count_to<SETS == GROUPS ? 0 : kGroupIn>([&](auto step) HONE_INLINED {
        add_step(step.kValue, [&](const float* row) HONE_INLINED {
          return Spread<decltype(step)::kValue, kGroupIn, kGroupOut, kSetOut>::from(
              [&](Index window) HONE_INLINED { return load(row + window * kLanes); });
        });
      });
    }
    Vec results[kPixels * kVectors];
    HONE_UNROLL for (Index i = 0; i < kPixels * kVectors; ++i) results[i] =
        sums[i / kVectors][i % kVectors];
    write(results, column);
  }

  HONE_INLINE void write(const Vec* sums, Index column) const {
    HONE_ROLLED for (Index i = 0; i < count_ * kVectors; ++i) {
      const Corner& pixel = pixels_[i / kVectors];
      const Index own = column + i % kVectors * kLanes;
      if (own >= columns_.end) continue;
      const Index channel = set_ * kSetOut + own;
      const Index at =
          (((pixel.image * OUT_D + pixel.z) * OUT_H + pixel.y) * OUT_W + pixel.x) * OUT_PITCH +
          channel;
      const Index lanes = lanes_at<kSetOut>(own);
      put(finish(sums[i], output_, at, channel, lanes), output_, at, lanes);
    }
  }

  const Input* input_;
  const float* weights_;
  const Output& output_;
  Index set_;
  Range columns_;
  Corner pixels_[kPixels];
  Index count_ = 0;
};

}  // namespace
