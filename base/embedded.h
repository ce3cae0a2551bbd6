// Source files compiled into the programs by hone_embed() of cmake/embed.cmake.
#pragma once

#include <map>
#include <string_view>

namespace hone {

// This maps a file's path in the repository to its contents.
using EmbeddedFiles = std::map<std::string_view, std::string_view>;

}  // namespace hone
