// Moving values between lanes. The patterns are constants, so the compiler picks the cheapest
// instruction that the processor has for each.
#pragma once

#include "kernels/cpu/device/vector.h"

namespace {

// Lane i gets lane Pattern::source(i) of `a` and `b` laid end to end.
template <class Pattern, class V, int... Lane>
HONE_INLINE V shuffle(V a, V b, LaneList<Lane...>) {
#if defined(__clang__)
  return __builtin_shufflevector(a, b, Pattern::source(Lane)...);
#else
  constexpr Ints kSources = {static_cast<int>(Pattern::source(Lane))...};
  return __builtin_shuffle(a, b, kSources);
#endif
}
template <class Pattern, class V>
HONE_INLINE V shuffle(V a, V b) {
  return shuffle<Pattern>(a, b, AllLanes{});
}

// Interleaves the low or the high halves.
template <Index Half>
struct Zip {
  static constexpr Index source(Index lane) {
    return lane % 2 * kLanes + Half * kLanes / 2 + lane / 2;
  }
};

// Takes the low or the high halves of two vectors of four lanes.
template <Index Half>
struct Join {
  static constexpr Index source(Index lane) { return lane / 2 * kLanes + 2 * Half + lane % 2; }
};

HONE_INLINE void transpose(Uints (&rows)[kLanes]) {
  HONE_UNROLL for (Index width = 1; width < kLanes; width *= 2) {
    Uints zipped[kLanes];
    HONE_UNROLL for (Index i = 0; i < kLanes / 2; ++i) {
      zipped[2 * i] = shuffle<Zip<0>>(rows[i], rows[i + kLanes / 2]);
      zipped[2 * i + 1] = shuffle<Zip<1>>(rows[i], rows[i + kLanes / 2]);
    }
    HONE_UNROLL for (Index i = 0; i < kLanes; ++i) rows[i] = zipped[i];
  }
}

// Gives the vector numbered `Part` of a run that takes a lane from each of a few rows in turn.
template <Index Rows, Index Part>
struct Interleave {
  // Takes in the lanes of one row, and keeps those of the rows before.
  template <Index Row>
  struct Merge {
    static constexpr Index source(Index lane) {
      const Index at = Part * kLanes + lane;
      return at % Rows == Row ? kLanes + at / Rows : Row == 1 ? at / Rows : lane;
    }
  };

  HONE_INLINE static Uints of(const Uints (&rows)[Rows]) {
    Uints result = rows[0];
    count_to<Rows, 1>([&](auto row) HONE_INLINED {
      result = shuffle<Merge<decltype(row)::kValue>>(result, rows[row.kValue]);
    });
    return result;
  }
};

template <Index Distance>
struct Swap {
  static constexpr Index source(Index lane) { return lane ^ Distance; }
};

// The sum of all lanes, in every lane.
template <Index Distance = kLanes / 2>
HONE_INLINE Uints sum_of_lanes(Uints values) {
  values += shuffle<Swap<Distance>>(values, values);
  if constexpr (Distance > 1) values = sum_of_lanes<Distance / 2>(values);
  return values;
}

// Reads every `Stride`th word of a run, from `First` on, and repeats each in `Repeat` lanes. Only
// the first `Used` lanes matter.
template <Index First, Index Stride, Index Repeat, Index Used = kLanes>
struct Spread {
  static constexpr Index word(Index lane) { return First + min(lane, Used - 1) / Repeat * Stride; }

  // Takes in the words of the run's vector numbered `Window`, and keeps those that came before.
  template <Index Window>
  struct Merge {
    static constexpr Index source(Index lane) {
      if (word(lane) / kLanes == Window) return kLanes + word(lane) % kLanes;
      return Window == 1 ? word(lane) % kLanes : lane;
    }
  };

  // window(i) gives the run's vector numbered i.
  template <class Load>
  HONE_INLINE static auto from(Load window) {
    constexpr Index kWindows = word(kLanes - 1) / kLanes + 1;
    auto result = window(0);
    if constexpr (kWindows == 1 && (First != 0 || Stride != 1 || Repeat != 1)) {
      result = shuffle<Merge<0>>(result, result);
    }
    count_to<kWindows, 1>([&](auto i) HONE_INLINED {
      result = shuffle<Merge<decltype(i)::kValue>>(result, window(i.kValue));
    });
    return result;
  }
};

}  // namespace
