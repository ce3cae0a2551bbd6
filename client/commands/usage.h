// The commands and their options as plain data, for all that reads a command line without carrying
// it out: help, suggestions and completion.
#pragma once

#include <span>
#include <string>
#include <vector>

namespace hone {

struct OptionUsage {
  std::string name;  // A flag with its dashes, or a positional argument's name.
  std::string help;
  bool takes_value = false;
  std::string value_type;  // This is what its help shows, such as "FILE" or "warm|cold".
};

struct CommandUsage {
  // These give null for a word that it does not have.
  const CommandUsage* command(const std::string& word) const;
  const OptionUsage* flag(const std::string& word) const;

  std::string name;
  std::string help;
  std::vector<OptionUsage> flags;
  std::vector<OptionUsage> positionals;
  std::vector<CommandUsage> commands;
};

// A Position is where some words of a command line lead to.
struct Position {
  const CommandUsage* command = nullptr;
  std::string path;                      // The command as it is typed, such as "hone db".
  const OptionUsage* awaited = nullptr;  // The next word is this flag's value.
  std::vector<std::string> arguments;    // These are the positional ones so far.
  // This says what is wrong with the first unknown command or flag, and suggests another.
  std::string complaint;
};

// The words are those after the program's name.
Position position_after(const CommandUsage& program, std::span<const std::string> words);

}  // namespace hone
