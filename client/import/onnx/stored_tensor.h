// The tensors that a model holds, in its own file or in others beside it.
#pragma once

#include "base/files.h"
#include "client/import/onnx/message.h"
#include "graph/node.h"

namespace hone::onnx_file {

// The message's bytes must outlive the result. External tensors are in `folder`.
graph::StoredTensor stored_tensor(const Message& tensor, const Path& folder);
graph::StoredTensor sparse_tensor(const Message& sparse, const Path& folder);

}  // namespace hone::onnx_file
