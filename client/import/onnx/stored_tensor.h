// The tensors that a model holds, in its own file or in others beside it.
#pragma once

#include "base/files.h"
#include "client/import/onnx/node.h"

namespace onnx {
class TensorProto;
}

namespace hone::graph {

// The result is empty if a size is negative, or there are more elements or axes than any model has.
std::optional<Shape> plausible(Shape shape);

// Makes `value` that constant. The tensor must outlive it.
void hold(const onnx::TensorProto& tensor, const Path& folder, Value& value);

// Sets its data, and its numbers if it is small and they can be had.
void make_constant(Value& value, Data data);

}  // namespace hone::graph
