// Finds the elements of WriteOnly arrays that a kernel does not write.
//
// One run cannot tell: a skipped element looks right if its right value is what the array started
// with, as zeros often are, and no integer can serve as poison. So the kernel runs from two starts
// that differ in every bit. An element that keeps both was not written.
#pragma once

#include "schema/custom/definition.h"
#include "schema/elements.h"

namespace hone::custom {

// It has a flag for each number of an array.
using Mask = std::vector<bool>;

// The second start, which has every bit flipped. For floats that start as zeros, that is NaN.
Bytes inverted(Bytes start);

// The numbers that were left alone in both runs.
Mask unwritten(const Argument& argument, const Bytes& start, const Bytes& result,
               const Bytes& result_from_inverted);

// The numbers that a kernel may leave alone, judged without a trusted config. They are those where
// the reference repeats a filler other than zero, and the bytes of a record of the type "custom"
// that is written in part, since they may be its padding.
Mask may_stay(const Argument& argument, const Bytes& start, const Bytes& expected,
              const Mask& unwritten);

}  // namespace hone::custom
