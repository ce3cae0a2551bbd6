// The provider's options. docs/runtimes.md lists them.
#pragma once

#include "client/libhone/model.h"

namespace hone::provider {

struct Settings {
  // Rejects a key that it does not know, and a value that is not valid.
  explicit Settings(const std::map<std::string, std::string>& options);

  int threads() const { return model.request.choice.threads; }

  Path source;  // This is a database or a snapshot, or is empty.
  double seconds = 0;
  bool races = true;
  bool is_verbose = false;
  ModelRequest model;
};

}  // namespace hone::provider
