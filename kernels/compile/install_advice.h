// What to tell a user who has no C++ compiler, or one that is too old.
#pragma once

#include <string>
#include <string_view>

namespace hone {

// Gives the one command that installs g++ on the system that this text of /etc/os-release
// describes. For a system that it does not know, or whose own g++ is too old, that is conda's.
std::string command_to_install_compiler(std::string_view os_release, bool is_root);

// Gives a line of advice if this output of a compiler shows that it is older than a kernel needs,
// and else nothing.
std::string advice_on_old_compiler(std::string_view output);

}  // namespace hone
