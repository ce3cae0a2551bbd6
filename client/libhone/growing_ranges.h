// Chooses ranges for a model's open sizes from the shapes that a run brings, so that few plans
// serve all that follow.
#pragma once

#include "client/import/onnx/reader.h"
#include "graph/lowering.h"

namespace hone {

struct SizedModel {
  InputSizes sizes;
  std::shared_ptr<const graph::Lowered> model;
};

// Lists the sizes that are worth a try for these shapes, with the widest ranges first. Sizes that
// are equal here share a range. One that is 1, or that `known` fixes or covers, stays as it is. The
// list is empty if an open size has no name, or one name has two values.
std::vector<InputSizes> sizes_to_try(const std::vector<StatedPort>& inputs,
                                     const std::vector<Shape>& shapes, const InputSizes& known);

// Gives the first of them for which the model has a plan.
std::optional<SizedModel> first_that_plans(const FileBytes& bytes, const Path& file,
                                           const std::vector<InputSizes>& choices);

// Gives each as the value of a --dim.
std::vector<std::string> dim_texts(const InputSizes& sizes);

}  // namespace hone
