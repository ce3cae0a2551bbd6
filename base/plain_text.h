// Text files as editors save them.
#pragma once

#include <string>
#include <string_view>

namespace hone {

// From UTF-8 or UTF-16, with plain line ends and spaces.
std::string plain_text(std::string_view bytes);

}  // namespace hone
