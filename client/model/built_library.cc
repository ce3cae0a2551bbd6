#include "client/model/built_library.h"

#include <algorithm>

#include "base/shared_library.h"
#include "graph/plan/arena.h"

namespace hone {

Arrays outputs_of_library(const std::string& name, const Path& folder, const graph::Lowered& model,
                          const Arrays& inputs, const Shape& sizes) {
  const SharedLibrary library("the model's library", {folder / fmt::format("lib{}.so", name)});
  const auto symbol = [&](const char* suffix) { return fmt::format("{}_{}", name, suffix); };
  const auto check = [&](int status) {
    if (status != 0)
      fail("the model's library does not run: {}",
           library.call<const char*>(symbol("error").c_str(), status));
  };
  void* opened = nullptr;
  check(library.call(symbol("open").c_str(), (folder / (name + ".weights")).c_str(), &opened));
  const std::shared_ptr<void> handle(
      opened, [&](void* own) { library.call<void>(symbol("close").c_str(), own); });
  const auto bytes = library.call<size_t>(symbol("workspace_bytes").c_str(), opened);
  const std::shared_ptr<void> workspace(std::aligned_alloc(graph::kArenaAlignment, bytes),
                                        std::free);

  Arrays outputs;
  std::vector<const void*> from(inputs.size());
  std::vector<void*> to;
  to.reserve(model.outputs.size());
  std::ranges::transform(inputs, from.begin(), [](const Bytes& each) { return each.data(); });
  for (const graph::Port& port : model.at(model.outputs, sizes))
    to.push_back(outputs.emplace_back(port.tensor.bytes()).data());
  check(library.call(symbol("run").c_str(), opened, sizes.data(), from.data(), to.data(),
                     workspace.get()));
  return outputs;
}

}  // namespace hone
