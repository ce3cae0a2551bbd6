// JSON that users wrote.
#pragma once

#include <nlohmann/json.hpp>
#include <string_view>

namespace hone {

// Comments are allowed. Rejects bad syntax with its line and column, nesting beyond `most_depth`,
// and an object that has a key twice, of which the parser would keep only the last.
nlohmann::json parse_json(std::string_view text, size_t most_depth);

}  // namespace hone
