// Text files as editors save them.
#pragma once

#include <string>
#include <string_view>

namespace hone {

// Returns UTF-8 with plain line ends and spaces. The bytes are taken as UTF-8 unless a byte-order
// mark says that they are UTF-16 or UTF-32. Errors name `origin`.
std::string plain_text(std::string_view bytes, const std::string& origin);

}  // namespace hone
