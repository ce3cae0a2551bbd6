// A part as ONNX Runtime runs it by itself, in a session of its own. Hone's plan is raced against
// that, and leaves to it the shapes that it has no plan for.
#pragma once

#include <onnxruntime_cxx_api.h>

#include <span>

#include "base/mapping.h"

namespace hone::provider {

// Several threads may run it at once.
class HostSession {
 public:
  HostSession(const FileBytes& model, int threads);

  // Both are in the model's order.
  std::vector<Ort::Value> run(std::span<const OrtValue* const> inputs);

 private:
  Ort::Env environment_;  // This is the process's own, of which there is only one.
  Ort::Session session_;
  std::vector<std::string> inputs_;
  std::vector<std::string> outputs_;
};

}  // namespace hone::provider
