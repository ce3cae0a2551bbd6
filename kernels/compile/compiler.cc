#include "kernels/compile/compiler.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "kernels/compile/install_advice.h"

namespace hone {
namespace {

Path compiler_path(Architecture architecture) {
  const bool crosses = architecture != kHostArchitecture;
  std::string variable = crosses ? "HONE_CXX_" + name(architecture) : "HONE_CXX";
  for (char& letter : variable) letter = static_cast<char>(std::toupper(letter));
  if (const std::optional<std::string> chosen = environment_variable(variable.c_str())) {
    if (std::optional<Path> path = find_program(*chosen)) return *path;
    fail("the compiler '{}' that {} names was not found", *chosen, variable);
  }
  if (crosses) {
    const std::string usual = name(architecture) + "-linux-gnu-g++";
    if (std::optional<Path> path = find_program(usual)) return *path;
    fail("no compiler for {}: {} is not on PATH; install it, or name another in {}",
         name(architecture), usual, variable);
  }
  for (const char* name : {"g++", "clang++", "c++"}) {
    if (std::optional<Path> path = find_program(name)) return *path;
  }
  fail(
      "no C++ compiler: none of g++, clang++ and c++ is on PATH; name one in HONE_CXX, or get one "
      "with `{}`",
      command_to_install_compiler(read_if_present("/etc/os-release").value_or(""), geteuid() == 0));
}

// A compiler's exit status is the same whether the code or the machine is at fault, so this goes by
// what it, its passes and the C library say in the C locale.
bool is_machines_fault(const Finished& finished) {
  constexpr std::array kSignals = {SIGKILL, SIGTERM, SIGINT, SIGHUP, SIGXCPU, SIGXFSZ};
  constexpr std::array kSymptoms = {"No space left on device",
                                    "Disk quota exceeded",
                                    "File too large",
                                    "File size limit exceeded",
                                    "Read-only file system",
                                    "Input/output error",
                                    "Stale file handle",
                                    "Too many open files",
                                    "Resource temporarily unavailable",
                                    "Cannot allocate memory",
                                    "out of memory",
                                    "memory exhausted",
                                    "CL_OUT_OF_HOST_MEMORY",
                                    "Killed signal terminated",
                                    "Terminated signal terminated",
                                    "CPU time limit exceeded",
                                    "terminated with signal 7",
                                    "terminated with signal 9",
                                    "terminated with signal 15",
                                    "unable to execute command: Killed",
                                    "unable to execute command: Terminated"};
  for (const std::string& line : split(finished.output, '\n')) {
    const auto has = [&](const char* words) { return line.find(words) != std::string::npos; };
    // A diagnostic quotes the source behind a bar, and a user's kernel may hold any words.
    if (!has(" | ") && std::ranges::any_of(kSymptoms, has)) return true;
  }
  return std::ranges::count(kSignals, finished.exit.signal) > 0;
}

}  // namespace

CompilerCommand cxx_compiler(Architecture architecture) { return {{compiler_path(architecture)}}; }

Compiler::Compiler(const CompilerCommand& command) : command_(command.words) {
  Command question{.arguments = command_};
  question.arguments.emplace_back("--version");
  const Finished asked = run_command(question).value();
  // A driver may have printed something before it.
  const std::vector<std::string> lines = split(trim(asked.output), '\n');
  version_ = printable(command.is_helper ? lines.back() : lines.front(), 400);
  if (!asked.exit.ok() && command.is_helper) fail(ErrorKind::unavailable, "{}", version_);
  if (!asked.exit.ok()) {
    fail("the compiler {} does not work: asked for its version, it {}", command_[0],
         asked.exit.describe());
  }
}

bool Compiler::run(const std::vector<std::string>& arguments, const Path& folder,
                   const KeepWaiting& keep_waiting) const {
  // A killed compiler leaves its temporary files behind, so they go where they will be removed.
  const ScratchFolder temporary(folder);
  Command command{
      .arguments = command_,
      .environment = {{"TMPDIR", temporary.path()}, {"LC_ALL", "C"}, {"CCACHE_DISABLE", "1"}},
      .folder = folder};
  command.arguments.insert(command.arguments.end(), arguments.begin(), arguments.end());
  const std::optional<Finished> finished = run_command(command, keep_waiting);
  if (finished && !finished->exit.ok()) {
    const std::string log = fmt::format("{} {}:\n{}", Path(command_[0]).filename().string(),
                                        finished->exit.describe(), trim(finished->output));
    if (is_machines_fault(*finished)) fail("in {}, {}", folder.parent_path().string(), log);
    throw CompileError(log + advice_on_old_compiler(finished->output));
  }
  return finished.has_value();
}

std::map<std::string, std::string> sources_of(const Code& code) {
  std::map<std::string, std::string> files = code.files.texts();
  files["constants.h"] = constants_header(code);
  return files;
}

void write_files(const std::map<std::string, std::string>& files, const Path& folder) {
  for (const auto& [name, text] : files) write_file(folder / name, text);
}

}  // namespace hone
