// Reads an ONNX file into a graph. See docs/importing.md.
#pragma once

#include "base/mapping.h"
#include "graph/ranges/samples.h"

namespace hone {

constexpr size_t kMaxModelBytes = INT32_MAX;  // As much as a Protocol Buffers message holds.

struct InputSizes {
  std::map<std::string, int64_t> sizes;  // The key is the size's name.
  std::map<std::string, Shape> input_shapes;
  SizeRanges ranges;                        // These are in the order in which they were given.
  std::map<std::string, std::string> sums;  // Each is of other sizes and numbers, as in "past+1".

  bool operator==(const InputSizes&) const = default;
};

// These read NAME=N, NAME=LOW:HIGH or NAME=A+B, and NAME=1x3x224x224, where a name may hold any
// character. Messages call the text by `flag`.
void add_named_size(const std::string& text, const char* flag, InputSizes& given);
void add_named_shape(const std::string& text, const char* flag,
                     std::map<std::string, Shape>& shapes);

// Gives what reads the model at any sizes within the ranges. That rejects bytes that are no model,
// and inputs whose sizes stay open. Errors name `file`, beside which its external tensors are.
graph::GraphAt onnx_reader(FileBytes bytes, const Path& file, const InputSizes& given);

// This is an input or an output as the model states it. A size is -1 where it is left open.
struct StatedPort {
  std::string name;
  graph::Type type = graph::Type::unknown;
  Shape shape;
  std::vector<std::string> symbols;  // Each axis has its name here, or an empty one.

  bool takes(const Shape& given) const {
    return std::ranges::equal(
        given, shape, [](int64_t size, int64_t due) { return due < 0 ? size > 0 : size == due; });
  }
};
struct StatedPorts {
  std::vector<StatedPort> inputs;
  std::vector<StatedPort> outputs;
};
StatedPorts stated_ports(std::string_view bytes, const Path& file, const InputSizes& given);

}  // namespace hone
