// Shape lists whose entries have named fields: CSV with a header, JSON and JSON Lines. See
// docs/importing.md.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "schema/workload.h"

namespace hone {

// `text` is plain text. Errors name `origin` and the line or the entry.
std::vector<CountedWorkload> parse_csv_list(std::string_view text, const std::string& origin);
std::vector<CountedWorkload> parse_json_list(std::string_view text, const std::string& origin);

}  // namespace hone
