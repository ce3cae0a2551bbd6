// The tensors that a model holds, in its own file or in others beside it.
#pragma once

#include "base/files.h"
#include "client/import/onnx/message.h"
#include "graph/node.h"

namespace hone::onnx_file {

// The message's bytes must outlive the result. External tensors are in `folder`.
graph::StoredTensor stored_tensor(const Message& tensor, const Path& folder);
// The result points into the bytes, which are as a tensor's raw data.
graph::StoredTensor raw_tensor(graph::Type type, const Shape& shape, std::string_view bytes);
graph::StoredTensor sparse_tensor(const Message& sparse, const Path& folder);

}  // namespace hone::onnx_file
