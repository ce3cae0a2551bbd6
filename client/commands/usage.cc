#include "client/commands/usage.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/spelling.h"
#include "base/text.h"

namespace hone {
namespace {

template <class Usage>
const Usage* usage_named(const std::vector<Usage>& all, const std::string& name) {
  const auto found = std::ranges::find(all, name, &Usage::name);
  return found == all.end() ? nullptr : &*found;
}

// An argument in the wrong place may be a join string.
std::string shown_word(const std::string& word) { return printable(without_tokens(word)); }

// `hone merge` is taken for `hone db merge`.
std::string unknown_command(const Position& at, const std::string& word) {
  std::vector<std::string_view> names;
  std::vector<std::string> paths;
  for (const CommandUsage& each : at.command->commands) {
    names.push_back(each.name);
    paths.push_back(each.name);
  }
  for (const CommandUsage& group : at.command->commands) {
    for (const CommandUsage& each : group.commands) {
      names.push_back(each.name);
      paths.push_back(group.name + " " + each.name);
    }
  }
  const std::optional<std::string_view> likely = likely_word(word, names);
  const std::string advice =
      likely ? fmt::format("did you mean `{} {}`?", at.path,
                           paths[std::ranges::find(names, *likely) - names.begin()])
             : fmt::format("`{} --help` lists them", at.path);
  return fmt::format("there is no command '{}'; {}", shown_word(word), advice);
}

std::string unknown_flag(const Position& at, const std::string& flag) {
  std::vector<std::string_view> names;
  names.reserve(at.command->flags.size());
  for (const OptionUsage& each : at.command->flags)
    names.push_back(std::string_view(each.name).substr(2));
  const std::optional<std::string_view> likely = likely_word(flag.substr(2), names);
  const std::string advice = likely ? fmt::format("did you mean --{}?", *likely)
                                    : fmt::format("`{} --help` lists them", at.path);
  return fmt::format("`{}` has no option {}; {}", at.path, shown_word(flag), advice);
}

}  // namespace

const CommandUsage* CommandUsage::command(const std::string& word) const {
  return usage_named(commands, word);
}

const OptionUsage* CommandUsage::flag(const std::string& word) const {
  return usage_named(flags, word);
}

Position position_after(const CommandUsage& program, std::span<const std::string> words) {
  Position at{&program, program.name};
  const auto complain = [&](const std::string& text) {
    if (at.complaint.empty()) at.complaint = text;
  };
  bool takes_flags = true;
  for (const std::string& word : words) {
    if (at.awaited != nullptr) {
      at.awaited = nullptr;
    } else if (takes_flags && word == "--") {
      takes_flags = false;
    } else if (takes_flags && word.starts_with("--")) {
      const std::string name = word.substr(0, word.find('='));
      const OptionUsage* flag = at.command->flag(name);
      if (flag == nullptr) complain(unknown_flag(at, name));
      if (flag != nullptr && flag->takes_value && name == word) at.awaited = flag;
    } else if (const CommandUsage* command = at.command->command(word)) {
      at.command = command;
      at.path += " " + word;
    } else if (at.command->commands.empty()) {
      at.arguments.push_back(word);
    } else if (!word.starts_with('-')) {
      complain(unknown_command(at, word));
    }
  }
  return at;
}

}  // namespace hone
