// A batch file of oneDNN's benchdnn: descriptors, options, and other such files that it names.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "schema/workload.h"

namespace hone {

// `text` is plain text. Errors name `origin` and the line, and `--batch` looks beside `origin`.
std::vector<CountedWorkload> parse_benchdnn_list(std::string_view text, const std::string& origin);

}  // namespace hone
