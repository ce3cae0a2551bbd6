// A Config is a value for each knob of a family.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <variant>

namespace hone {

using KnobValue = std::variant<int64_t, std::string>;
using Config = std::map<std::string, KnobValue>;

std::string to_text(const KnobValue& value);

// "rows_per_tile=6 tile=4", sorted by knob. This is also the stored form.
std::string to_text(const Config& config);
Config parse_config(std::string_view text);

}  // namespace hone
