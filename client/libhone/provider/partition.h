// Finds the largest parts of a graph that Hone can run.
//
// Hone's rules need numbers for shapes, so the graph is probed at two made-up sets of sizes. An
// axis that differs between them is one that a run may change.
#pragma once

#include "client/import/onnx/reader.h"
#include "client/libhone/provider/listing.h"

namespace hone::provider {

struct PartInput {
  std::string name;
  std::array<Shape, 2> probed;
};

// No path leads out of a part and back into it.
struct Part {
  std::vector<size_t> nodes;  // These are places in the listing, in its order.
  std::vector<PartInput> inputs;
  std::vector<std::string> outputs;
  int64_t macs = 0;  // This is at the first probe.
};

struct Partition {
  std::vector<Part> parts;  // Each has a convolution or a product.
  // The key says why Hone does not run some nodes, and the value lists their operators.
  std::map<std::string, std::vector<std::string>> refusals;
};

// The first probe takes the sizes that are `given`.
Partition partition(const Listing& listing, const InputSizes& given);

}  // namespace hone::provider
