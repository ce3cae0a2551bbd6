// What to tell a user who has no C++ compiler.
#pragma once

#include <string>
#include <string_view>

namespace hone {

// Gives the one command that installs g++ on the system that this text of /etc/os-release
// describes. For a system that it does not know, that is conda's.
std::string command_to_install_compiler(std::string_view os_release, bool is_root);

}  // namespace hone
