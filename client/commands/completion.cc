#include "client/commands/completion.h"

#include <algorithm>
#include <set>

#include "base/embedded.h"
#include "kernels/space/family.h"
#include "schema/ops/operator.h"

namespace hone {

const EmbeddedFiles& embedded_completion_scripts();

namespace {

struct Proposals {
  std::string paths = "nothing";
  std::map<std::string, std::string> words;  // Each has its description.
};

Proposals values_of(const OptionUsage& option) {
  if (option.value_type == "FILE") return {"files"};
  if (option.value_type == "DIR") return {"folders"};
  Proposals values;
  if (option.name == "--target") {
    for (const std::string_view backend : names_of(BackendId{})) values.words.emplace(backend, "");
  } else if (option.name == "--family") {
    for (const Family* family : all_families()) values.words.emplace(family->name(), "");
  } else if (option.name == "--require") {
    values.words.emplace("exact", "");
  } else if (option.value_type.find('|') != std::string::npos &&
             option.value_type.find('=') == std::string::npos) {
    for (const std::string& word : split(option.value_type, '|')) values.words.emplace(word, "");
  }
  return values;
}

// After an operator come the keys that its workload does not have yet.
Proposals inputs_after(const std::vector<std::string>& arguments) {
  Proposals inputs{"files"};
  std::set<std::string> given;
  auto word = arguments.rbegin();
  for (; word != arguments.rend() && word->find('=') != std::string::npos; ++word)
    given.insert(word->substr(0, word->find('=')));
  Proposals keys;
  for (const Operator* op : all_operators()) {
    for (const std::string_view each : op->words()) {
      inputs.words.emplace(each, "");
      if (word == arguments.rend() || *word != each) continue;
      for (const std::string_view key : op->keys()) {
        if (!given.contains(std::string(key))) keys.words.emplace(fmt::format("{}=", key), "");
      }
    }
  }
  return keys.words.empty() ? inputs : keys;
}

Proposals commands_of(const CommandUsage& group) {
  Proposals commands;
  for (const CommandUsage& each : group.commands) commands.words.emplace(each.name, each.help);
  return commands;
}

Proposals arguments_at(const CommandUsage& program, const Position& at) {
  if (at.command->positionals.empty()) return commands_of(*at.command);
  const OptionUsage& positional = at.command->positionals[0];
  if (positional.name == "COMMAND")
    return commands_of(*position_after(program, at.arguments).command);
  if (positional.name == "INPUT") return inputs_after(at.arguments);
  if (positional.name == "MODEL" || positional.name == "OTHER") return {"files"};
  return at.arguments.empty() ? values_of(positional) : Proposals();
}

}  // namespace

std::string completion_script(Shell shell) {
  const std::string file = shell == Shell::zsh ? "_hone" : "hone." + name(shell);
  return std::string(embedded_completion_scripts().at("client/completion/" + file));
}

std::string completions(const CommandUsage& program, std::vector<std::string> words) {
  const std::string typed = words.empty() ? "" : words.back();
  if (!words.empty()) words.pop_back();
  const Position at = position_after(program, words);
  Proposals proposals;
  std::string prefix;
  if (at.awaited != nullptr) {
    proposals = values_of(*at.awaited);
  } else if (const size_t equals = typed.find('=');
             typed.starts_with("--") && equals != std::string::npos) {
    if (const OptionUsage* flag = at.command->flag(typed.substr(0, equals)))
      proposals = values_of(*flag);
    prefix = typed.substr(0, equals + 1);
  } else if (typed.starts_with('-')) {
    for (const OptionUsage& flag : at.command->flags) proposals.words.emplace(flag.name, flag.help);
  } else if (at.complaint.empty()) {
    proposals = arguments_at(program, at);
  }
  std::string lines = proposals.paths + "\n";
  for (const auto& [word, description] : proposals.words) {
    if ((prefix + word).starts_with(typed))
      lines +=
          fmt::format("{}{}{}{}\n", prefix, word, description.empty() ? "" : "\t", description);
  }
  return lines;
}

}  // namespace hone
