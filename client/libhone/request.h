// The options of hone_lookup and hone_load.
#pragma once

#include <optional>

#include "schema/job.h"

namespace hone {

struct Request {
  TargetChoice choice;
  std::optional<int> device;
  JobSettings settings;
  bool require_exact = false;
  std::string named_target;  // It is empty unless the options name one.
};

// Reads 1, 0, true or false.
bool parse_switch(std::string_view option, const std::string& value);

// Without the option target, it is for `usual`.
Request parse_request(std::string_view options, BackendId usual = kHostBackend);

}  // namespace hone
