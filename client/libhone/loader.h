// From a query to code that has passed its check on this machine.
#pragma once

#include "client/libhone/deployment.h"
#include "kernels/compile/compile_cache.h"
#include "kernels/runtime/tensors.h"

namespace hone {

struct LoadedCode {
  Answer answer;
  Device device;
  std::shared_ptr<const ScratchFolder> scratch;  // The cache, where the usual one is unwritable.
  Library library;
};

// The `first` answer, or lookup's, if that can be built and passes. Or else, unless an exact match
// is required, the first that does of: without a compiler, what is prebuilt for similar targets;
// and the default.
LoadedCode load_code(const Deployment& deployment, const Query& query, const Request& request,
                     std::optional<Answer> first = {});

}  // namespace hone
