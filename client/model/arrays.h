// A whole model's inputs and outputs, in .npz files or made up.
#pragma once

#include "base/files.h"
#include "client/import/onnx/reader.h"
#include "graph/lowering.h"

namespace hone {

// There is one for each of the model's inputs, or for each of its outputs.
using Arrays = std::vector<Bytes>;

struct GivenInputs {
  Arrays arrays;
  Shape sizes;  // There is one for each of the model's ranges.
};

// Gives each input that has an open size the shape of its array, if the other sizes agree.
void take_open_sizes(const std::vector<StatedPort>& inputs, const Path& file, InputSizes& sizes);

// The file has an array under each input's name, and no other. Without a file, there must be no
// inputs.
GivenInputs read_arrays(const graph::Lowered& model, const Path& file);
void write_arrays(const std::vector<graph::Port>& ports, const Arrays& arrays, const Path& file);

// These are the ways to fill inputs of integers. As indices, some may be out of a model's range.
enum class Integers { zeros_and_ones, ones, zeros };
// Floats are normally distributed, and bytes cover their range.
Arrays seeded_arrays(const std::vector<graph::Port>& ports, Integers integers);

// Gives the largest max|y - ref| / max|ref| among the outputs. It is infinite if they differ in
// what is not finite.
double error_against(const std::vector<graph::Port>& ports, const Arrays& outputs,
                     const std::vector<Values>& reference);

}  // namespace hone
