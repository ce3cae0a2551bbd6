// Bytes as text, for JSON.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace hone {

std::string to_base64(std::string_view bytes);

// The result is empty if `text` has a letter that is no digit. The padding may be left out.
std::optional<std::string> from_base64(std::string_view text);

}  // namespace hone
