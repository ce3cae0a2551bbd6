#include "kernels/compile/compile_cache.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>

#include "base/log.h"
#include "base/ownership.h"
#include "kernels/runtime/backend.h"

namespace hone {
namespace {

namespace fs = std::filesystem;

// Listing the folder after every build would be slow, so eviction leaves this share free.
constexpr int64_t kSlackDivisor = 16;

constexpr size_t kDigestLength = 32;
// It holds the builds in progress, and nothing else, so what killed ones leave can be removed.
constexpr const char* kBuildsFolder = ".hone-builds";

Path default_folder() {
  if (const auto chosen = environment_variable("HONE_CACHE_DIR")) return *chosen;
  if (const auto caches = environment_variable("XDG_CACHE_HOME")) return Path(*caches) / "hone";
  if (const auto home = environment_variable("HOME")) return Path(*home) / ".cache" / "hone";
  fail("there is no place for compiled kernels; set HONE_CACHE_DIR or HOME");
}

int64_t default_limit() {
  const std::string text = environment_variable("HONE_CACHE_MB").value_or("256");
  const int64_t mebibytes = parse_integer(text).value_or(0);
  if (mebibytes < 1 || mebibytes > (1 << 30)) {
    reject("HONE_CACHE_MB={} must be a positive whole number", printable(text));
  }
  return mebibytes << 20;
}

void make_private_folders(const Path& folder) {
  Path made;
  for (const Path& part : folder) {
    made /= part;
    if (mkdir(made.c_str(), 0700) == 0) continue;
    const std::string cause = std::generic_category().message(errno);
    if (std::error_code missing; !fs::is_directory(made, missing)) {
      fail("cannot make the compile cache {}: {}; HONE_CACHE_DIR names another place",
           folder.string(), cause);
    }
  }
}

bool is_digest(std::string_view text) {
  return text.size() == kDigestLength &&
         text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

// Earlier releases named an entry KEY.bin.
bool is_cache_file(const Path& path) {
  const std::vector<std::string> digests = split(path.stem().string(), '-');
  return (path.extension() == ".bin" || path.extension() == ".sum") && digests.size() <= 2 &&
         std::ranges::all_of(digests, is_digest);
}

std::optional<Library> open_locked(const Path& path) {
  Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW));
  struct stat status = {};
  // An entry that lost its last link between the opening and the locking has been evicted.
  if (!file || flock(file.get(), LOCK_SH) != 0 || fstat(file.get(), &status) != 0 ||
      status.st_nlink == 0) {
    return std::nullopt;
  }
  futimens(file.get(), nullptr);
  return Library{path, std::move(file)};
}

std::optional<Library> open_checked(const Path& path) {
  std::optional<Library> library = open_locked(path);
  if (!library || !exposure_of(path).empty() || !library->is_intact()) return std::nullopt;
  return library;
}

// Tells a compiler that is broken, or lacks its runtime, from code that it rightly refuses.
void require_working(const Compiler& compiler, const Path& parent, const KeepWaiting& keep_waiting,
                     Program refused) try {
  refused.code = {.main_file = "trivial.cc",
                  .files = {{"trivial.cc", "#include <cstdint>\nstd::int32_t number = 1;\n"}},
                  .features = refused.code.features};
  const CompilerInput input = backend_of(refused.backend).compiler_input(refused, "trivial.bin");
  const ScratchFolder folder(parent);
  write_files(input.files, folder.path());
  compiler.run(input.arguments, folder.path(), keep_waiting);
} catch (const CompileError& error) {
  fail("the compiler cannot build even a trivial library: {}", error.what());
}

bool remove_unless_locked(const Path& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status = {};
  return file && flock(file.get(), LOCK_EX | LOCK_NB) == 0 && fstat(file.get(), &status) == 0 &&
         status.st_nlink > 0 && unlink(path.c_str()) == 0;
}

}  // namespace

bool Library::is_intact() const {
  struct stat status = {};
  return fstat(lock.get(), &status) == 0 &&
         path.stem().string().ends_with(digest(contents(lock, status.st_size)));
}

CompileCache::CompileCache(const Path& folder, int64_t limit_bytes)
    : folder_(fs::absolute(folder) / "kernels"),
      limit_bytes_(limit_bytes),
      added_bytes_(limit_bytes) {
  make_private_folders(folder_);
}

// Links are resolved once, or their owner could lead elsewhere after the check.
CompileCache::CompileCache() : limit_bytes_(default_limit()), added_bytes_(limit_bytes_) {
  const Path wanted = fs::absolute(default_folder()) / "kernels";
  std::error_code unreachable;
  folder_ = fs::weakly_canonical(wanted, unreachable);
  if (unreachable) folder_ = wanted;
  std::string exposure = exposure_of_tree(folder_);
  if (exposure.empty()) {
    make_private_folders(folder_);
    exposure = exposure_of_tree(folder_);  // Someone else may have made it first.
  }
  if (exposure.empty()) return;
  refusal_ = fmt::format(
      "the compile cache is not used, since {}; kernels are compiled afresh until HONE_CACHE_DIR "
      "names a folder that is yours alone",
      exposure);
  folder_ = temporary_.emplace().path();
}

CompileCache::CompileCache(const Path& folder) : CompileCache(folder, default_limit()) {}

bool CompileCache::is_writable() const { return !temporary_ && access(folder_.c_str(), W_OK) == 0; }

const Compiler& CompileCache::compiler(const CompilerCommand& command) {
  const std::lock_guard lock(mutex_);
  return compilers_.try_emplace(command.words, command).first->second;
}

const Compiler& CompileCache::compiler(Architecture architecture) {
  return compiler(cxx_compiler(architecture));
}

const Compiler& CompileCache::compiler_for(const Program& program, int device_number) {
  return compiler(backend_of(program.backend).compiler_for(program.code, device_number));
}

std::optional<Library> CompileCache::build(const Program& program, const KeepWaiting& keep_waiting,
                                           int device_number) {
  const Compiler& tool = compiler_for(program, device_number);
  const CompilerInput input = backend_of(program.backend).compiler_input(program, "kernel.bin");
  utsname system{};
  uname(&system);  // A home folder may be shared between architectures.
  std::vector<std::string> key = {system.machine, tool.version(), join(input.arguments, " ")};
  for (const auto& [name, text] : input.files) key.insert(key.end(), {name, text});

  return obtain(join(key, {"\0", 1}), [&](const Path& folder) {
    write_files(input.files, folder);
    try {
      return tool.run(input.arguments, folder, keep_waiting);
    } catch (const CompileError&) {
      if (is_host(program.backend)) require_working(tool, folder, keep_waiting, program);
      throw;
    }
  });
}

Library CompileCache::adopt(const std::string& binary) {
  const auto write = [&](const Path& folder) {
    write_file(folder / "kernel.bin", binary);
    return true;
  };
  return obtain(binary, write).value();
}

std::string CompileCache::recall(const std::string& key, const std::function<std::string()>& find) {
  const auto write = [&](const Path& folder) {
    write_file(folder / "kernel.bin", find());
    return true;
  };
  return read_file(obtain(key, write).value().path, SIZE_MAX);
}

std::optional<Library> CompileCache::obtain(const std::string& key,
                                            const std::function<bool(const Path&)>& make) {
  if (temporary_) {
    std::call_once(refusal_logged_, [&] {
      log_event("cache_refused", "{reason}", {{"reason", refusal_}});
    });
  }
  const std::string name = digest(key);
  const Path sum_file = folder_ / (name + ".sum");
  if (const std::string sum = word_in(sum_file); is_digest(sum)) {
    if (std::optional<Library> cached = open_checked(folder_ / (name + "-" + sum + ".bin"))) {
      utimensat(AT_FDCWD, sum_file.c_str(), nullptr, 0);
      return cached;
    }
  }
  make_private_folders(folder_ / kBuildsFolder);
  const ScratchFolder scratch(folder_ / kBuildsFolder);
  if (!make(scratch.path())) return std::nullopt;
  const Path built = scratch.path() / "kernel.bin";
  if (!fs::exists(built)) throw CompileError("the compiler reported success, but wrote no library");
  const std::string bytes = read_file(built, SIZE_MAX);
  const std::string sum = digest(bytes);
  Library library = install(built, name + "-" + sum + ".bin");
  write_file(scratch.path() / "sum", sum);
  if (rename((scratch.path() / "sum").c_str(), sum_file.c_str()) != 0)
    fail_errno("cannot write " + sum_file.string());
  if ((added_bytes_ += std::ssize(bytes)) > limit_bytes_ / kSlackDivisor) {
    added_bytes_ = 0;
    evict();
  }
  return library;
}

// A sound entry that a rival has put there first stays, since its users' locks are on that file.
Library CompileCache::install(const Path& built, const std::string& name) const {
  const Path entry = folder_ / name;
  fs::permissions(built, fs::perms::group_write | fs::perms::others_write,
                  fs::perm_options::remove);
  std::optional<Library> own = open_locked(built);
  if (!own) fail_errno("cannot lock " + built.string());
  while (renameat2(AT_FDCWD, built.c_str(), AT_FDCWD, entry.c_str(), RENAME_NOREPLACE) != 0) {
    const bool was_there = errno == EEXIST;
    if (std::optional<Library> rival = open_checked(entry)) return std::move(*rival);
    if (was_there && !fs::exists(fs::symlink_status(entry))) continue;  // It has just been evicted.
    if (rename(built.c_str(), entry.c_str()) != 0) fail_errno("cannot write " + entry.string());
    break;
  }
  return {entry, std::move(own->lock)};
}

void CompileCache::evict() const {
  struct Entry {
    fs::file_time_type used;
    int64_t bytes;
    Path path;
  };
  std::vector<Entry> entries;
  int64_t total = 0;
  const auto abandoned = fs::file_time_type::clock::now() - std::chrono::hours(1);
  std::error_code gone;
  for (const Path& build : entries_of(folder_ / kBuildsFolder, "hone-")) {
    if (fs::last_write_time(build, gone) < abandoned && !gone) fs::remove_all(build, gone);
  }
  for (const fs::directory_entry& item : fs::directory_iterator(folder_, gone)) {
    if (!is_cache_file(item.path())) continue;
    const fs::file_time_type used = item.last_write_time(gone);
    if (gone) continue;
    if (const auto bytes = static_cast<int64_t>(item.file_size(gone)); !gone) {
      entries.push_back({used, bytes, item.path()});
      total += bytes;
    }
  }
  std::sort(entries.begin(), entries.end(), [](auto& a, auto& b) { return a.used < b.used; });
  for (const Entry& entry : entries) {
    if (total <= limit_bytes_ - limit_bytes_ / kSlackDivisor) break;
    if (remove_unless_locked(entry.path)) total -= entry.bytes;
  }
}

}  // namespace hone
