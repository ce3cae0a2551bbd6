#include "base/process.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstring>

#include "base/clock.h"
#include "base/error.h"
#include "base/signals.h"
#include "base/text.h"

namespace hone {
namespace {

class SpawnSettings {
 public:
  explicit SpawnSettings(const Command& command) {
    posix_spawn_file_actions_init(&actions_);
    for (int fd = 0; fd <= 2; ++fd) {
      if (command.descriptors.contains(fd)) continue;
      posix_spawn_file_actions_addopen(&actions_, fd, "/dev/null", O_RDWR, 0);
    }
    for (const auto& [theirs, ours] : command.descriptors) {
      posix_spawn_file_actions_adddup2(&actions_, ours, theirs);
    }
#if __GLIBC_PREREQ(2, 29)
    if (!command.folder.empty()) {
      posix_spawn_file_actions_addchdir_np(&actions_, command.folder.c_str());
    }
#endif
    posix_spawnattr_init(&attributes_);
    sigset_t signals;
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes_, &signals);
    sigfillset(&signals);
    posix_spawnattr_setsigdefault(&attributes_, &signals);
    posix_spawnattr_setflags(&attributes_,
                             POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
  }
  SpawnSettings(const SpawnSettings&) = delete;
  SpawnSettings& operator=(const SpawnSettings&) = delete;
  ~SpawnSettings() {
    posix_spawn_file_actions_destroy(&actions_);
    posix_spawnattr_destroy(&attributes_);
  }

  const posix_spawn_file_actions_t* actions() const { return &actions_; }
  const posix_spawnattr_t* attributes() const { return &attributes_; }

 private:
  posix_spawn_file_actions_t actions_;
  posix_spawnattr_t attributes_;
};

std::vector<std::string> environment_for(const Command& command) {
  std::vector<std::string> entries;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (!command.environment.contains(split(*entry, '=')[0])) entries.emplace_back(*entry);
  }
  for (const auto& [key, value] : command.environment) {
    if (value) entries.push_back(key + "=" + *value);
  }
  return entries;
}

std::vector<char*> pointers_to(std::vector<std::string>& strings) {
  std::vector<char*> pointers(strings.size() + 1, nullptr);
  for (size_t i = 0; i < strings.size(); ++i) pointers[i] = strings[i].data();
  return pointers;
}

}  // namespace

std::string Exit::describe() const {
  if (signal == 0) return fmt::format("exited with status {}", status);
  return fmt::format("was killed by signal {} ({})", signal, strsignal(signal));
}

Process::Process(const Command& command) {
  const SpawnSettings settings(command);
  std::vector<std::string> arguments = command.arguments;
#if !__GLIBC_PREREQ(2, 29)
  // This glibc cannot start a program in another folder, so a shell goes there and becomes it.
  if (!command.folder.empty()) {
    arguments.insert(arguments.begin(), {"/bin/sh", "-c", R"(cd -P "$0" && exec "$@")",
                                         std::filesystem::absolute(command.folder)});
  }
#endif
  std::vector<std::string> environment = environment_for(command);
  errno = posix_spawn(&id_, arguments.at(0).c_str(), settings.actions(), settings.attributes(),
                      pointers_to(arguments).data(), pointers_to(environment).data());
  if (errno != 0) fail_errno("cannot start " + arguments[0]);
}

Process::~Process() {
  if (id_ < 0 || exit_) return;
  // As a subreaper we inherit the child's own children, such as a compiler's passes, and can wait
  // for them too.
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  kill(-id_, SIGKILL);
  while (waitpid(-id_, nullptr, 0) > 0 || errno == EINTR) {
  }
}

void Process::send(int signal) const {
  if (id_ > 0 && !exit_) kill(id_, signal);
}

std::optional<Exit> Process::wait(double seconds) {
  const double deadline = steady_seconds() + seconds;
  while (!exit_) {
    int status = 0;
    const pid_t ended = waitpid(id_, &status, WNOHANG);
    if (ended < 0) fail_errno("cannot wait for a child process");
    if (ended > 0) {
      exit_ = WIFSIGNALED(status) ? Exit{0, WTERMSIG(status)} : Exit{WEXITSTATUS(status), 0};
    } else if (steady_seconds() >= deadline) {
      break;
    } else {
      sleep_seconds(0.003);
    }
  }
  return exit_;
}

std::optional<Finished> run_command(Command command, const KeepWaiting& keep_waiting) {
  const Descriptor output = memory_file();
  command.descriptors[1] = command.descriptors[2] = output.get();
  Process process(command);
  while (!keep_waiting || keep_waiting()) {
    if (!keep_waiting) throw_if_stopped();
    if (const auto exit = process.wait(0.05)) return Finished{*exit, contents(output, 65536)};
  }
  return std::nullopt;
}

std::optional<Path> find_program(const std::string& name) {
  const std::vector<std::string> folders =
      name.find('/') == std::string::npos ? split(environment_variable("PATH").value_or(""), ':')
                                          : std::vector<std::string>{"."};
  for (const std::string& folder : folders) {
    const Path path = Path(folder) / name;
    std::error_code ignored;
    if (std::filesystem::is_regular_file(path, ignored) && access(path.c_str(), X_OK) == 0) {
      return std::filesystem::absolute(path);
    }
  }
  return std::nullopt;
}

Path this_program() {
  const std::optional<std::string> launcher = environment_variable("HONE_LAUNCHER");
  return launcher ? Path(*launcher) : std::filesystem::read_symlink("/proc/self/exe");
}

Path own_program(const std::string& name) {
  Dl_info code{};
  dladdr(reinterpret_cast<void*>(&own_program), &code);
  const Path file = code.dli_fname == nullptr ? "" : code.dli_fname;
  if (!file.filename().string().starts_with("libhone.so"))
    return this_program().parent_path() / name;
  // Debian's libraries are one folder deeper, under the architecture's name.
  Path prefix = std::filesystem::weakly_canonical(file).parent_path().parent_path();
  if (prefix.filename() == "lib" && !std::filesystem::exists(prefix / "bin"))
    prefix = prefix.parent_path();
  return prefix / "bin" / name;
}

Path this_program_again() {
  return environment_variable("HONE_LAUNCHER").value_or("/proc/self/exe");
}

void end_with_parent(int signal) { prctl(PR_SET_PDEATHSIG, signal); }

}  // namespace hone
