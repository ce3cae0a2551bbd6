// Completion in a shell. Each shell's script only passes the command line to `hone __complete`, so
// it knows the commands of whichever release is installed.
#pragma once

#include "base/enum_names.h"
#include "client/commands/usage.h"

namespace hone {

enum class Shell { bash, zsh, fish };
constexpr auto names_of(Shell) { return words("bash", "zsh", "fish"); }

std::string completion_script(Shell shell);

// The last of `words` is the one being typed. The first line of the result says what the shell is
// to offer too: "files", "folders" or "nothing". Each other line has a word, and perhaps a tab and
// its description.
std::string completions(const CommandUsage& program, std::vector<std::string> words);

}  // namespace hone
