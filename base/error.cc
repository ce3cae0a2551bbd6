#include "base/error.h"

#include <cerrno>
#include <cstdio>
#include <system_error>

#include "base/log.h"

namespace hone {

void fail_errno(const std::string& what) {
  fail("{}: {}", what, std::generic_category().message(errno));
}

int report(const char* program, const std::exception& error) {
  if (logs_json()) {
    log_event("fatal", "{reason}", {{"reason", error.what()}});
  } else {
    std::fprintf(stderr, "%s: %s\n", program, error.what());
  }
  const auto* ours = dynamic_cast<const Error*>(&error);
  const bool usage = ours != nullptr &&
                     (ours->kind() == ErrorKind::bad_input || ours->kind() == ErrorKind::not_found);
  return usage ? 2 : 1;
}

}  // namespace hone
