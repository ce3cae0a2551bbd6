#include "base/error.h"

#include <cerrno>
#include <cstdio>
#include <system_error>

#include "base/log.h"
#include "base/text.h"

namespace hone {

void fail_errno(const std::string& what) {
  fail("{}: {}", what, std::generic_category().message(errno));
}

int report(const char* program, const std::exception& error) {
  const std::string reason = without_tokens(error.what());
  if (logs_json()) {
    log_event("fatal", "{reason}", {{"reason", reason}});
  } else {
    std::fprintf(stderr, "%s: %s\n", program, reason.c_str());
  }
  const auto* ours = dynamic_cast<const Error*>(&error);
  const bool usage = ours != nullptr &&
                     (ours->kind() == ErrorKind::bad_input || ours->kind() == ErrorKind::not_found);
  return usage ? 2 : 1;
}

}  // namespace hone
