#include "worker/runner/sandbox.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <memory>

#include "base/resources.h"
#include "worker/runner/landlock.h"

namespace hone {
namespace {

constexpr const char* kHiddenPath = "HONE_HIDDEN_PATH";

// These belong to the loader, to Hone, to GPU drivers, their wheels and their emulators, and to
// sanitizers.
constexpr auto kKeptPrefixes =
    words("PATH=", "HOME=", "TMPDIR=", "XDG_CACHE_HOME=", "LD_", "HONE_", "QEMU_", "CUDA_",
          "CUBLAS", "CUDNN_", "NVIDIA_", "PYTHONPATH=", "VIRTUAL_ENV=", "CONDA_PREFIX=", "OCL",
          "OPENCL_", "POCL_", "MALI_", "MESA_", "RUSTICL_", "PAN_", "GPU_", "ROCR_", "ZE_", "ASAN_",
          "LSAN_", "TSAN_", "UBSAN_");

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
constexpr bool kMapsShadowMemory = true;
#else
constexpr bool kMapsShadowMemory = false;
#endif

void limit(int resource, rlim_t most) {
  rlimit now{};
  getrlimit(resource, &now);
  const rlimit lower{std::min(most, now.rlim_cur), std::min(most, now.rlim_max)};
  setrlimit(resource, &lower);
}

// Root's others would lift the limits and open other processes. This one only opens files.
void drop_capabilities() {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, 2> sets{};
  syscall(SYS_capget, &header, sets.data());
  const uint32_t kept = sets[0].effective & (1U << CAP_DAC_OVERRIDE);
  sets = {{{kept, kept, 0}, {}}};
  syscall(SYS_capset, &header, sets.data());
}

long landlock_version() {
  return syscall(landlock::kCreateRuleset, nullptr, 0, landlock::kAskForVersion);
}

bool has_landlock() { return landlock_version() > 0; }

// Emulators refuse filters, and so does a Linux that was built without them.
bool has_seccomp() {
  return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, nullptr) != 0 && errno == EFAULT;
}

// Landlock only grants, so it is given all that lies beside the way to `hidden`. Being confined at
// all also shuts this process out of the memory and the environment of every other.
void hide(const Path& hidden) {
  constexpr uint64_t kFiles = landlock::kReadFile | landlock::kWriteFile;
  // Drivers move files between the folders of their caches, which is refused unless it is granted.
  const landlock::Ruleset handled{kFiles | (landlock_version() > 1 ? landlock::kRefer : 0)};
  const Descriptor rules(
      static_cast<int>(syscall(landlock::kCreateRuleset, &handled, sizeof handled, 0)));
  const auto grant = [&](const Path& path) {
    const Descriptor entry(open(path.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC));
    std::error_code gone;
    const bool is_folder =
        std::filesystem::is_directory(std::filesystem::symlink_status(path, gone));
    const landlock::PathBeneath rule{is_folder ? handled.handled_access : kFiles, entry.get()};
    syscall(landlock::kAddRule, rules.get(), landlock::kRulePathBeneath, &rule, 0);
  };
  for (Path step = hidden; step.has_relative_path(); step = step.parent_path()) {
    for (const Path& other : entries_of(step.parent_path())) {
      if (other != step) grant(other);
    }
  }
  if (syscall(landlock::kRestrictSelf, rules.get(), 0) != 0)
    fail_errno("cannot confine the runner");
}

// A GPU's driver may talk to a local daemon, and may run a linker.
void filter_calls(bool is_gpu) {
  const std::unique_ptr<void, void (*)(scmp_filter_ctx)> filter(seccomp_init(SCMP_ACT_ALLOW),
                                                                seccomp_release);
  const auto refuse = [&](int call, std::vector<scmp_arg_cmp> when = {}, int error = EPERM) {
    errno = -seccomp_rule_add_array(filter.get(), SCMP_ACT_ERRNO(error), call, when.size(),
                                    when.data());
    if (errno != 0) fail_errno("cannot confine the runner");
  };
  // libseccomp knows the numbers of calls that are newer than the system's headers.
  const auto call_named = seccomp_syscall_resolve_name;
  for (const int call : {call_named("io_uring_setup"), SCMP_SYS(ptrace), SCMP_SYS(process_vm_readv),
                         SCMP_SYS(process_vm_writev), call_named("pidfd_getfd")}) {
    refuse(call);
  }
  if (is_gpu) {
    refuse(SCMP_SYS(socket), {{0, SCMP_CMP_NE, AF_UNIX}});
  } else {
    for (const int call : {SCMP_SYS(socket), SCMP_SYS(socketpair), SCMP_SYS(execve),
                           SCMP_SYS(execveat), SCMP_SYS(fork), SCMP_SYS(vfork), SCMP_SYS(kill)}) {
      refuse(call);
    }
    refuse(SCMP_SYS(clone), {{0, SCMP_CMP_MASKED_EQ, CLONE_THREAD, 0}});
    refuse(call_named("clone3"), {}, ENOSYS);  // Whose flags a filter cannot see.
  }
  // Or older kernels would turn off speculation for this process, and its times would be wrong.
  seccomp_attr_set(filter.get(), SCMP_FLTATR_CTL_SSB, 1);
  errno = -seccomp_load(filter.get());
  if (errno != 0) fail_errno("cannot confine the runner");
}

}  // namespace

void hide_secret(const Endpoint& server, char** arguments) {
  if (server.token.empty()) return;
  for (char** list : {arguments, environ}) {
    for (char** text = list; *text != nullptr; ++text) {
      if (char* token = std::strstr(*text, server.token.c_str()))
        std::fill_n(token, server.token.size(), '*');
    }
  }
  prctl(PR_SET_DUMPABLE, 0);
  std::error_code ignored;
  const Path file = std::filesystem::canonical(server.file, ignored);
  // A server's own folder has the other roles' tokens too.
  if (std::filesystem::is_regular_file(file, ignored))
    setenv(kHiddenPath,
           (file.parent_path().extension() == ".keys" ? file.parent_path() : file).c_str(), 1);
}

std::map<std::string, std::optional<std::string>> runner_environment() {
  std::map<std::string, std::optional<std::string>> changes = {{"HONE_SERVER", std::nullopt}};
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    if (std::ranges::none_of(kKeptPrefixes,
                             [&](std::string_view prefix) { return text.starts_with(prefix); }))
      changes[split(text, '=')[0]] = std::nullopt;
  }
  return changes;
}

std::vector<std::string> gaps_in_confinement(bool allows_custom) {
  std::vector<std::string> gaps;
  if (!has_seccomp())
    gaps.emplace_back("this system has no seccomp filters, so kernels can reach the network");
  if (const auto hidden = environment_variable(kHiddenPath); hidden && !has_landlock())
    gaps.push_back("this system has no Landlock, so kernels can read " + *hidden);
  if (const auto hidden = environment_variable(kHiddenPath);
      hidden && allows_custom && landlock_version() == 1)
    gaps.push_back("this system's Landlock is too old, so custom kernels can include " + *hidden);
  return gaps;
}

// The first version of Landlock would keep the thread from moving a build into the cache.
void confine_compilers() {
  thread_local bool confined = false;
  const std::optional<std::string> hidden = environment_variable(kHiddenPath);
  if (confined || !hidden || landlock_version() < 2) return;
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  hide(*hidden);
  confined = true;
}

void confine(BackendId backend) {
  const bool is_gpu = !is_host(backend);
  limit(RLIMIT_CORE, 0);  // Crashes are routine here.
  limit(RLIMIT_NOFILE, 4096);
  // Drivers and the vendor's libraries have caches, and reserve far more memory than they use.
  if (!is_gpu) limit(RLIMIT_FSIZE, 1 << 24);
  if (!is_gpu && !kMapsShadowMemory)
    limit(RLIMIT_DATA, total_memory() + (int64_t{64} << 20) * std::ssize(usable_processors()));
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  drop_capabilities();
  if (const auto hidden = environment_variable(kHiddenPath); hidden && has_landlock())
    hide(*hidden);
  if (has_seccomp()) filter_calls(is_gpu);
}

}  // namespace hone
