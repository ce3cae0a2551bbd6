// What the programs' command lines have in common. CLI11 is slow to compile, so only the one file
// of each program that declares its options includes this.
#pragma once

#include <CLI/CLI.hpp>
#include <optional>

#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "base/times.h"

namespace hone {

// In decimal only; CLI11 itself would read 010 as eight.
template <class Integer>
CLI::Option* add_number_option(CLI::App& command, const std::string& flag, Integer& value,
                               int64_t least, int64_t most, const std::string& help) {
  const auto read = [&value, flag, least, most](const std::string& text) {
    const int64_t number = parse_integer(text).value_or(least - 1);
    if (number < least || number > most) {
      reject("{} {} is not a whole number from {} to {}", flag, printable(text), least, most);
    }
    value = static_cast<Integer>(number);
  };
  return command.add_option_function<std::string>(flag, read, help)->type_name("N");
}

inline CLI::Option* add_duration_option(CLI::App& command, const std::string& flag, double& seconds,
                                        const std::string& help) {
  const auto read = [&seconds, flag](const std::string& text) {
    seconds = parse_duration(text, flag);
  };
  return command.add_option_function<std::string>(flag, read, help)->type_name("DURATION");
}

inline void add_log_option(CLI::App& app) {
  app.add_flag_callback("--log-json", log_as_json, "Log a JSON object on each line");
}

inline void add_version_flag(CLI::App& app) {
  app.set_version_flag("--version", app.get_name() + " " HONE_VERSION);
}

// The exit status if the program is already done, after --help, --version or a usage error.
inline std::optional<int> parse_command_line(CLI::App& app, int argc, char** argv) {
  add_version_flag(app);
  try {
    app.parse(argc, argv);
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    std::ostringstream complaint;
    const int status = app.exit(error, std::cout, complaint);
    std::cerr << without_tokens(complaint.str());
    return status == 0 ? 0 : 2;
  }
}

}  // namespace hone
