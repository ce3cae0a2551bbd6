// The model that tests/end_to_end/model_user.c runs, and what that prints.
#pragma once

#include "tests/support/models.h"

namespace hone::test {

// Its Concat and its Slice put operands a few bytes into their buffers.
inline std::string model_of_tokens() {
  Initializers held = {{"table", {{3, 2}, {1, 2, 3, 5, 5, 8}}},
                       {"w", {{2, 2}, {2, 2, 1, -1}}},
                       {"one", {{1}, {1}, Element::s64}},
                       {"three", {{1}, {3}, Element::s64}}};
  return onnx_model(R"((int64[2] tokens) => (float y) {
      rows = Gather(table, tokens)
      sums = MatMul(rows, w)
      both = Concat<axis=1>(rows, sums)
      tail = Slice(both, one, three, one)
      y = Relu(tail) })",
                    held, 17);
}

constexpr const char* kWhatTokensGive = "8 18 2 4; an input gives an index that is out of range\n";

}  // namespace hone::test
