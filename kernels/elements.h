// A tensor's values as plain numbers, and as the bytes that a kernel gets.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "schema/tensor.h"

namespace hone {

// Row-major, with one number for each element. A double holds every type exactly.
using Values = std::vector<double>;
using Bytes = std::vector<std::byte>;
using TensorValues = std::map<Role, Values>;
using TensorBytes = std::map<Role, Bytes>;

struct Limits {
  double least;
  double most;
};

// What an element stands for, whose bits are the low ones of `bits`.
double value_of(Element element, uint32_t bits);

// Of the finite values.
Limits limits_of(Element element);

// The most that rounding to a float type moves a value, relative to its size.
double rounding_of(Element element);

// The nearest value of the type, with ties to even. Floats overflow to infinity; integers saturate.
double nearest_in(Element element, double value);

// One element of an array of any type but b1.
double load_element(Element element, std::span<const std::byte> bytes, int64_t index);
void store_element(Element element, double value, std::span<std::byte> bytes, int64_t index);

// Stores the nearest values of the tensor's type. The bits that fill up the last byte along a b1
// tensor's bit axis are taken from `filler`.
Bytes encode(const Tensor& tensor, const Values& values, std::byte filler = {});
Values decode(const Tensor& tensor, std::span<const std::byte> bytes);

// Each tensor of `values`, encoded as the workload has it.
TensorBytes encode(const Workload& workload, const TensorValues& values, std::byte filler = {});

}  // namespace hone
