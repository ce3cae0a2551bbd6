// What the programs' command lines have in common. CLI11 is slow to compile, so only the one file
// of each program that declares its options includes this.
#pragma once

#include <CLI/CLI.hpp>
#include <optional>

namespace hone {

// The exit status if the program is already done, after --help, --version or a usage error.
inline std::optional<int> parse_command_line(CLI::App& app, int argc, char** argv) {
  app.set_version_flag("--version", app.get_name() + " " HONE_VERSION);
  try {
    app.parse(argc, argv);
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
}

}  // namespace hone
