// The numbers of a plan that depend on the sizes of a call. They lie in a list of slots: first
// those sizes, and then a formula's value for each, made of the slots before it.
//
// This header stands alone, because compiled models get a copy.
#pragma once

#include <cstdint>

namespace hone_compiled {

constexpr int kMostSlots = 1024;
constexpr int kMostFactors = 3;

// A negative slot stands for 1.
struct Product {
  int64_t factor = 0;
  int slots[kMostFactors] = {-1, -1, -1};

  int64_t of(const int64_t* values) const {
    int64_t product = factor;
    for (const int slot : slots) product *= slot >= 0 ? values[slot] : 1;
    return product;
  }
};

struct Formula {
  int64_t constant = 0;
  Product terms[2];
  int64_t divisor = 1;  // The quotient is rounded down.

  int64_t of(const int64_t* values) const {
    const int64_t sum = constant + terms[0].of(values) + terms[1].of(values);
    return divisor == 1 ? sum : sum / divisor;
  }
};

inline void fill_slots(const int64_t* sizes, int size_count, const Formula* formulas, int count,
                       int64_t* values) {
  for (int i = 0; i < size_count; ++i) values[i] = sizes[i];
  for (int i = 0; i < count; ++i) values[size_count + i] = formulas[i].of(values);
}

}  // namespace hone_compiled
