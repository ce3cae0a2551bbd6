// Settles the sizes of a model's inputs, and with them those that it states for other values.
#pragma once

#include "client/import/onnx/message.h"
#include "client/import/onnx/reader.h"

namespace hone::onnx_file {

// The graph has its constants already, which old models list among their inputs.
void add_inputs(const Message& proto, const InputSizes& given, graph::Graph& graph);

StatedPorts ports_in(const Message& proto, const InputSizes& given);

}  // namespace hone::onnx_file
