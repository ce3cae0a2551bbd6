#include "kernels/compiler.h"

#include <algorithm>
#include <array>
#include <csignal>

#include "kernels/cpu/isa.h"

namespace hone {
namespace {

constexpr const char* kFlatSource = "kernel.cl";
// -ffast-math itself would link in code that flushes denormals in whatever process loads it.
constexpr const char* kFastMath =
    "-fno-math-errno -fassociative-math -freciprocal-math -fno-signed-zeros -fno-trapping-math "
    "-ffinite-math-only";

Path compiler_path(Architecture architecture) {
  const bool crosses = architecture != cpu::kHostArchitecture;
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
      "no C++ compiler: none of g++, clang++ and c++ is on PATH; install one, or name it in "
      "HONE_CXX");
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

Compiler Compiler::for_cpu(Architecture architecture) {
  return {Backend::cpu, {compiler_path(architecture)}};
}

Compiler Compiler::for_gpu(Backend backend, int device_number) {
  if (backend == Backend::cuda) return {backend, {own_program("hone-nvrtc")}};
  return {backend, {own_program("hone-opencl"), std::to_string(device_number)}};
}

Compiler::Compiler(Backend backend, std::vector<std::string> command)
    : backend_(backend), command_(std::move(command)) {
  Command question{.arguments = command_};
  question.arguments.emplace_back("--version");
  const Finished asked = run_command(question).value();
  // A driver may have printed something before it.
  const std::vector<std::string> lines = split(trim(asked.output), '\n');
  version_ = printable(backend == Backend::opencl ? lines.back() : lines.front(), 400);
  if (!asked.exit.ok() && backend != Backend::cpu) fail(ErrorKind::unavailable, "{}", version_);
  if (!asked.exit.ok()) {
    fail("the compiler {} does not work: asked for its version, it {}", command_[0],
         asked.exit.describe());
  }
}

void Compiler::write_inputs(const Code& code, const Path& folder) const {
  backend_ == Backend::opencl ? write_file(folder / kFlatSource, flattened(code))
                              : write_sources(code, folder);
}

std::vector<std::string> Compiler::arguments_for(const Code& code,
                                                 const std::string& binary) const {
  std::vector<std::string> arguments = {kFlatSource, binary};
  if (backend_ == Backend::cuda) arguments = {join(code.features, ","), code.main_file, binary};
  if (backend_ == Backend::cpu) arguments = cpu::compile_flags(code.features);
  for (const std::string& option : code.options) {
    for (std::string& each : split_words(option == "-ffast-math" ? kFastMath : option))
      arguments.push_back(std::move(each));
  }
  if (backend_ != Backend::cpu) return arguments;
  arguments.insert(arguments.end(),
                   {"-pipe", "-I.", "-shared", "-o", binary, "./" + code.main_file});
  return arguments;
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
    throw CompileError(log);
  }
  return finished.has_value();
}

void write_sources(const Code& code, const Path& folder) {
  for (const auto& [name, text] : code.files) write_file(folder / name, text);
  write_file(folder / "constants.h", constants_header(code));
}

}  // namespace hone
