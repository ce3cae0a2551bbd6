// A map, whose expression arrives as tables of constants and is unrolled by the compiler. The axes
// come in the order of the loops: those that are kept, those that are reduced, and last the one
// that vectors run along, which may be of either kind.
//
//   for each place on the kept axes, and each block of VECTORS along the last if that is kept
//     for each pass of reductions
//       compute the values that are the same all along the reduced axes
//       for each place on those axes: compute what the pass needs there, and take it in
//     compute the output, at each place on the reduced axes if it varies along them
//
// A transpose walks its INNER_AXES within a block, whose cache lines so serve them all.
//
// A later pass computes again what it needs of an earlier one, but for one dear value, which waits
// in the output.
#include "kernels/cpu/device/blocks.h"
#include "kernels/cpu/map/operands.h"

namespace {

// Each list has an entry for each value: first the inputs, and then the steps.
constexpr double kFunctions[] = {FUNCTIONS};
constexpr double kTypes[] = {TYPES};
constexpr double kOperands[] = {OPERANDS};  // There are three for each.
constexpr double kNumbers[] = {NUMBERS};    // A float's is its bits.
constexpr double kLevels[] = {LEVELS};      // So many passes come before it can be computed.
constexpr double kVaries[] = {VARIES};
constexpr double kPasses[] = {PASSES};  // A bit for each pass that computes it at each place.
constexpr Index kValues = sizeof kFunctions / sizeof(double);
constexpr Index kLast = kValues - 1;

constexpr double kSizes[] = {SIZES};
constexpr double kStrides[] = {STRIDES};  // These go by operand, with the output last.
// These give the places among a call's sizes of the numbers above, or -1 for those that are fixed.
constexpr double kSizesAt[] = {SIZES_AT};
constexpr double kStridesAt[] = {STRIDES_AT};
constexpr Index kAxes = sizeof kSizes / sizeof(double);

constexpr Index whole(double number) { return static_cast<Index>(number); }
constexpr Function function_of(Index value) {
  return static_cast<Function>(whole(kFunctions[value]));
}
constexpr Element type_of(Index value) { return static_cast<Element>(whole(kTypes[value])); }
constexpr Index operand_of(Index value, Index i) { return whole(kOperands[3 * value + i]); }
constexpr Index stride_of(Index operand, Index axis = kAxes - 1) {
  return whole(kStrides[operand * kAxes + axis]);
}
constexpr bool is_reduced_in(Index value, Index pass) {
  return function_of(value) >= kSum && whole(kLevels[value]) == pass + 1;
}
constexpr Index places_on(Index first, Index end) {
  return first >= min(end, kAxes) ? 1 : whole(kSizes[first]) * places_on(first + 1, end);
}

constexpr Index kLength = whole(kSizes[kAxes - 1]);
constexpr Index kBlock = VECTORS * kLanes;
constexpr Index kOuterAxes = KEPT_AXES - INNER_AXES;
constexpr Index kMostTurns = places_on(KEPT_AXES, kAxes - 1);
constexpr bool kLengthVaries = kSizesAt[kAxes - 1] >= 0;
// A block of so many elements stands for one vector, whose lanes are counted at the call.
constexpr Index kSomeLanes = kLengthVaries ? 1 : -1;

// Says where each operand is.
struct Places {
  template <Index Operand>
  HONE_INLINE auto* of() const {
    return static_cast<Unit<type_of(Operand < INPUTS ? Operand : kLast)>*>(arguments[Operand]) +
           offsets[Operand];
  }

  template <Index Axis>
  HONE_INLINE Index size() const {
    constexpr Index kMost = whole(kSizes[Axis]);
    return chosen<whole(kSizesAt[Axis])>(sizes, kMost);
  }
  template <Index Operand, Index Axis = kAxes - 1>
  HONE_INLINE Index stride() const {
    constexpr Index kMost = stride_of(Operand, Axis);
    return chosen<whole(kStridesAt[Operand * kAxes + Axis])>(sizes, kMost);
  }
  // Counts the places on some of the axes.
  template <Index First, Index End>
  HONE_INLINE Index count() const {
    if constexpr (First < End) return size<First>() * count<First + 1, End>();
    return 1;
  }

  // Moves to the place with this number on some of the axes.
  template <Index First, Index End>
  HONE_INLINE Places on(unsigned long number) const {
    Places moved = *this;
    count_to<End - First>([&](auto i) HONE_INLINED {
      constexpr Index kAxis = End - 1 - decltype(i)::kValue;
      const auto length = static_cast<unsigned long>(size<kAxis>());
      const auto at = static_cast<Index>(kAxis == First ? number : number % length);
      number /= length;
      count_to<INPUTS + 1>([&](auto operand) HONE_INLINED {
        moved.offsets[operand.kValue] += at * stride<decltype(operand)::kValue, kAxis>();
      });
    });
    return moved;
  }
  HONE_INLINE Places along(Index at) const { return on<kAxes - 1, kAxes>(at); }

  void* arguments[INPUTS + 1];
  Index offsets[INPUTS + 1];
  const Index* sizes;
  Index some_lanes;
};

template <Index Value>
struct Slot {
  Held<type_of(Value)> held;
};
template <class List>
struct Slots;
template <int... Value>
struct Slots<LaneList<Value...>> : Slot<Value>... {};
template <int... Value>
LaneList<Value...> list_of(const LaneList<Value...>*);

// Holds a vector of each value. During its pass, that of a reduction is the result so far.
struct Registers : Slots<decltype(list_of(static_cast<FirstLanes<kValues>*>(nullptr)))> {
  template <Index Value>
  HONE_INLINE auto& at() {
    return Slot<Value>::held;
  }

  template <Index Value>
  HONE_INLINE void compute(const Places& places, Index lanes) {
    constexpr Function kFunction = function_of(Value);
    constexpr Element kType = type_of(Value);
    constexpr Index kFirst = operand_of(Value, 0);
    constexpr Index kSecond = operand_of(Value, 1);
    if constexpr (Value < INPUTS) {
      at<Value>() =
          load_strided<kType, stride_of(Value)>(places.of<Value>(), lanes, places.stride<Value>());
    } else if constexpr (kFunction == kConstant && kType <= kBf16) {
      at<Value>() = as<Vec>(splat(static_cast<Uint>(kNumbers[Value])));
    } else if constexpr (kFunction == kConstant) {
      constexpr auto kNumber = static_cast<Lane<kType>>(kNumbers[Value]);
      at<Value>() = (kType == kBool ? -kNumber : kNumber) + Held<kType>{};
    } else if constexpr (kFunction == kCast) {
      at<Value>() = cast<type_of(kFirst), kType>(at<kFirst>());
    } else if constexpr (kFunction == kWhere) {
      at<Value>() = choose<kType>(at<kFirst>(), at<kSecond>(), at<operand_of(Value, 2)>());
    } else if constexpr (kFunction < kSum) {
      at<Value>() = apply<kFunction, type_of(kFirst)>(at<kFirst>(), at<kSecond>());
    }
  }

  template <Index Pass>
  HONE_INLINE void begin(const Places& places, Index lanes) {
    count_to<kValues>([&](auto value) HONE_INLINED {
      constexpr Index kValue = decltype(value)::kValue;
      if constexpr (is_reduced_in(kValue, Pass)) {
        at<kValue>() = identity<function_of(kValue), type_of(kValue)>();
      } else if constexpr (kVaries[kValue] == 0 && kLevels[kValue] == Pass) {
        compute<kValue>(places, lanes);
      }
    });
  }

  template <Index Pass>
  HONE_INLINE void visit(const Places& places, Index lanes) {
    count_to<kValues>([&](auto value) HONE_INLINED {
      constexpr Index kValue = decltype(value)::kValue;
      constexpr Element kType = type_of(kValue);
      if constexpr ((whole(kPasses[kValue]) >> Pass & 1) != 0) compute<kValue>(places, lanes);
      if constexpr (kValue == WAITING && Pass + 1 == REDUCING_PASSES)
        store_strided<type_of(kLast), stride_of(INPUTS)>(places.of<INPUTS>(), at<kValue>(), lanes,
                                                         places.stride<INPUTS>());
      if constexpr (kValue == WAITING && Pass == REDUCING_PASSES)
        at<kValue>() = load_strided<type_of(kLast), stride_of(INPUTS)>(places.of<INPUTS>(), lanes,
                                                                       places.stride<INPUTS>());
      if constexpr (is_reduced_in(kValue, Pass)) {
        auto term = at<operand_of(kValue, 0)>();
        if (REDUCES_LANES != 0 && lanes < kLanes) {
          term = choose<kType>(kLaneNumbers < static_cast<int>(lanes), term,
                               identity<function_of(kValue), kType>());
        }
        at<kValue>() = apply<combination_of(function_of(kValue)), kType>(term, at<kValue>());
      }
    });
    if constexpr (Pass == REDUCING_PASSES) put(places, lanes);
  }

  HONE_INLINE void put(const Places& places, Index lanes) {
    store_strided<type_of(kLast), stride_of(INPUTS)>(places.of<INPUTS>(), at<kLast>(), lanes,
                                                     places.stride<INPUTS>());
  }

  // Takes in the other's results so far, and lets it start afresh.
  template <Index Pass>
  HONE_INLINE void take_over(Registers& other) {
    count_to<kValues>([&](auto value) HONE_INLINED {
      constexpr Index kValue = decltype(value)::kValue;
      if constexpr (is_reduced_in(kValue, Pass)) {
        constexpr Function kFunction = function_of(kValue);
        at<kValue>() =
            apply<combination_of(kFunction), type_of(kValue)>(at<kValue>(), other.at<kValue>());
        other.at<kValue>() = identity<kFunction, type_of(kValue)>();
      }
    });
  }

  template <Index Pass>
  HONE_INLINE void reduce_lanes() {
    count_to<kValues>([&](auto value) HONE_INLINED {
      constexpr Index kValue = decltype(value)::kValue;
      if constexpr (is_reduced_in(kValue, Pass))
        at<kValue>() =
            across_lanes<combination_of(function_of(kValue)), type_of(kValue)>(at<kValue>());
    });
  }
};

// Calls visit(registers, places, lanes) for each vector of so many elements.
template <Index Elements, Index Count, class Visit>
HONE_INLINE void for_each_vector(Registers (&all)[Count], const Places& places, Visit visit) {
  count_to<ceil_div(Elements, kLanes)>([&](auto vector) HONE_INLINED {
    constexpr Index kAt = decltype(vector)::kValue * kLanes;
    visit(all[kAt / kLanes], places.along(kAt),
          Elements == kSomeLanes ? places.some_lanes : min(kLanes, Elements - kAt));
  });
}

// A long sum is cut into chains of CHAIN terms, whose rounding errors then stay small.
template <Index Pass, Index Elements, Index Count>
HONE_INLINE void sweep(Registers (&all)[Count], const Places& places) {
  constexpr Index kBlocks = REDUCES_LANES != 0 ? kLength / kBlock : 0;
  constexpr Index kRest = REDUCES_LANES != 0 ? kLength % kBlock : Elements;
  constexpr bool kIsCut = Pass < REDUCING_PASSES && kMostTurns * (kBlocks + 1) > CHAIN;
  const Index length = places.size<kAxes - 1>();
  const auto visit = [](Registers& own, const Places& at, Index lanes)
                         HONE_INLINED { own.visit<Pass>(at, lanes); };
  Registers totals[Count];
  HONE_UNROLL for (Index i = 0; kIsCut && i < Count; ++i) totals[i] = all[i];
  Index left = CHAIN;
  const auto count_term = [&]() HONE_INLINED {
    if (!kIsCut || --left > 0) return;
    left = CHAIN;
    HONE_UNROLL for (Index i = 0; i < Count; ++i) totals[i].template take_over<Pass>(all[i]);
  };
  HONE_ROLLED for (Index turn = 0; turn < places.count<KEPT_AXES, kAxes - 1>(); ++turn) {
    const Places here = places.on<KEPT_AXES, kAxes - 1>(turn);
    if constexpr (kBlocks > 0) {
      HONE_ROLLED for (Index block = 0; block < length / kBlock; ++block) {
        for_each_vector<kBlock>(all, here.along(block * kBlock), visit);
        count_term();
      }
    }
    if constexpr (REDUCES_LANES != 0 && kLengthVaries) {
      HONE_ROLLED for (Index at = length / kBlock * kBlock; at < length; at += kLanes)
          visit(all[0], here.along(at), min(kLanes, length - at));
    } else {
      for_each_vector<kRest>(all, here.along(kBlocks * kBlock), visit);
    }
    count_term();
  }
  HONE_UNROLL for (Index i = 0; kIsCut && i < Count; ++i) all[i].template take_over<Pass>(
      totals[i]);
}

// Computes so many elements along the last axis, if that is kept.
template <Index Elements>
HONE_INLINE void compute_block(const Places& places) {
  Registers all[ceil_div(Elements, kLanes)];
  constexpr Index kCount = sizeof all / sizeof all[0];
  count_to<REDUCING_PASSES + 1>([&](auto pass) HONE_INLINED {
    constexpr Index kPass = decltype(pass)::kValue;
    constexpr bool kPuts = kPass == REDUCING_PASSES && kVaries[kLast] == 0;
    if constexpr (REDUCES_LANES != 0) {
      all[0].template begin<kPass>(places, kLanes);
      HONE_UNROLL for (Index i = 1; i < kCount; ++i) all[i] = all[0];
      if constexpr (kPuts) all[0].put(places, 1);
    } else {
      for_each_vector<Elements>(all, places,
                                [](Registers& own, const Places& at, Index lanes) HONE_INLINED {
                                  own.begin<kPass>(at, lanes);
                                  if constexpr (kPuts) own.put(at, lanes);
                                });
    }
    if constexpr (!kPuts) sweep<kPass, Elements>(all, places);
    if constexpr (REDUCES_LANES != 0 && kPass < REDUCING_PASSES) {
      HONE_UNROLL for (Index i = 1; i < kCount; ++i) all[0].template take_over<kPass>(all[i]);
      all[0].template reduce_lanes<kPass>();
    }
  });
}

template <Index Elements>
HONE_INLINE void compute_blocks(const Places& places) {
  HONE_ROLLED for (Index row = 0; row < (places.count<kOuterAxes, KEPT_AXES>()); ++row)
      compute_block<Elements>(places.on<kOuterAxes, KEPT_AXES>(row));
}

}  // namespace

// The arguments are the inputs, the output and the sizes.
HONE_ENTRY void hone_run(void* const* arguments, Index task, Index) {
  Places start{};
  HONE_UNROLL for (Index i = 0; i <= INPUTS; ++i) start.arguments[i] = arguments[i];
  // With a copy, no store of the map's can seem to change them.
  Index sizes[RANGES + 1] = {};
  HONE_UNROLL for (Index i = 0; i < RANGES; ++i) sizes[i] =
      static_cast<Index*>(arguments[INPUTS + 1])[i];
  start.sizes = sizes;
  [[maybe_unused]] const Index length = start.size<kAxes - 1>();
  const Index blocks = REDUCES_LANES != 0 ? 1 : ceil_div(length, kBlock);
  const Range share =
      share_of(start.count<0, kOuterAxes>() * blocks, kTasks == 1 ? 0 : task, kTasks);
  HONE_ROLLED for (Index row = share.begin / blocks; row * blocks < share.end; ++row) {
    Places places = start.on<0, kOuterAxes>(row);
    if constexpr (REDUCES_LANES != 0) {
      compute_blocks<min(kLength, kBlock)>(places);
    } else {
      const Index end = min(blocks, share.end - row * blocks);
      if constexpr (kLength >= kBlock) {
        HONE_ROLLED for (Index block = max(0, share.begin - row * blocks);
                         block < min(end, length / kBlock); ++block)
            compute_blocks<kBlock>(places.along(block * kBlock));
      }
      if (end < blocks) continue;
      if constexpr (kLengthVaries) {
        HONE_ROLLED for (Index at = length / kBlock * kBlock; at < length; at += kLanes) {
          places.some_lanes = min(kLanes, length - at);
          compute_blocks<kSomeLanes>(places.along(at));
        }
      } else if constexpr (kLength % kBlock != 0) {
        compute_blocks<kLength % kBlock>(places.along(kLength / kBlock * kBlock));
      }
    }
  }
}
