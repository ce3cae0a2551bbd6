// Random models, for property tests.
#pragma once

#include "tests/support/models.h"
#include "tests/support/workload_generator.h"

namespace hone::test {

struct MadeUpModel {
  std::string text;  // This is the graph in ONNX's text syntax.
  std::string bytes;
};

// Its nodes branch and join, and keep their values near 1.
MadeUpModel random_model(WorkloadGenerator& generator, int steps);

}  // namespace hone::test
