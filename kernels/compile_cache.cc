#include "kernels/compile_cache.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>

namespace hone {
namespace {

namespace fs = std::filesystem;

// Listing the folder after every build would be slow, so eviction leaves this share free.
constexpr int64_t kSlackDivisor = 16;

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

std::optional<Library> open_locked(const Path& path) {
  Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status = {};
  // An entry that lost its last link between the opening and the locking has been evicted.
  if (!file || flock(file.get(), LOCK_SH) != 0 || fstat(file.get(), &status) != 0 ||
      status.st_nlink == 0) {
    return std::nullopt;
  }
  futimens(file.get(), nullptr);
  return Library{path, std::move(file)};
}

bool remove_unless_locked(const Path& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status = {};
  return file && flock(file.get(), LOCK_EX | LOCK_NB) == 0 && fstat(file.get(), &status) == 0 &&
         status.st_nlink > 0 && unlink(path.c_str()) == 0;
}

}  // namespace

CompileCache::CompileCache(const Path& folder, int64_t limit_bytes)
    : folder_(fs::absolute(folder) / "kernels"),
      limit_bytes_(limit_bytes),
      added_bytes_(limit_bytes) {
  std::error_code error;
  fs::create_directories(folder_, error);
  if (error) {
    fail("cannot make the compile cache {}: {}; HONE_CACHE_DIR names another place",
         folder_.string(), error.message());
  }
}

CompileCache::CompileCache() : CompileCache(default_folder(), default_limit()) {}

CompileCache::CompileCache(const Path& folder) : CompileCache(folder, default_limit()) {}

bool CompileCache::is_writable() const { return access(folder_.c_str(), W_OK) == 0; }

const Compiler& CompileCache::remember(const std::string& key,
                                       const std::function<Compiler()>& find) {
  const std::lock_guard lock(mutex_);
  if (!compilers_.contains(key)) compilers_.emplace(key, find());
  return compilers_.at(key);
}

const Compiler& CompileCache::compiler(Architecture architecture) {
  return remember(name(architecture), [&] { return Compiler::for_cpu(architecture); });
}

const Compiler& CompileCache::compiler(Backend gpu_backend, int device_number) {
  return remember(fmt::format("{} {}", name(gpu_backend), device_number),
                  [&] { return Compiler::for_gpu(gpu_backend, device_number); });
}

const Compiler& CompileCache::compiler_for(const Program& program, int device_number) {
  if (program.backend == Backend::cpu) return compiler(cpu::architecture_of(program.code.features));
  return compiler(program.backend, program.backend == Backend::opencl ? device_number : 0);
}

std::optional<Library> CompileCache::build(const Program& program, const KeepWaiting& keep_waiting,
                                           int device_number) {
  const Code& code = program.code;
  const Compiler& tool = compiler_for(program, device_number);
  const std::vector<std::string> arguments = tool.arguments_for(code, "kernel.bin");
  utsname system{};
  uname(&system);  // A home folder may be shared between architectures.
  std::vector<std::string> key = {system.machine, tool.version(), join(arguments, " "),
                                  constants_header(code)};
  for (const auto& [name, text] : code.files) key.insert(key.end(), {name, text});
  return obtain(join(key, {"\0", 1}), [&](const Path& folder) {
    tool.write_inputs(code, folder);
    return tool.run(arguments, folder, keep_waiting);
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
  const Path entry = folder_ / (digest(key) + ".bin");
  while (true) {
    if (std::optional<Library> cached = open_locked(entry)) return cached;
    const ScratchFolder scratch(folder_);
    if (!make(scratch.path())) return std::nullopt;
    std::optional<Library> built = open_locked(scratch.path() / "kernel.bin");
    if (!built) throw CompileError("the compiler reported success, but wrote no library");
    // Flushed first, or a power cut could leave a short file under a good name.
    fsync(built->lock.get());
    const int renamed =
        renameat2(AT_FDCWD, built->path.c_str(), AT_FDCWD, entry.c_str(), RENAME_NOREPLACE);
    if (renamed != 0 && errno == EEXIST && access(entry.c_str(), R_OK) == 0) continue;  // Beaten.
    if (renamed != 0 && rename(built->path.c_str(), entry.c_str()) != 0) {
      fail_errno("cannot write " + entry.string());
    }
    built->path = entry;
    if ((added_bytes_ += lseek(built->lock.get(), 0, SEEK_END)) > limit_bytes_ / kSlackDivisor) {
      added_bytes_ = 0;
      evict();
    }
    return built;
  }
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
  for (const fs::directory_entry& item : fs::directory_iterator(folder_)) {
    const fs::file_time_type used = item.last_write_time(gone);
    if (gone) continue;
    if (item.is_directory(gone)) {
      if (used < abandoned) fs::remove_all(item, gone);  // A killed process's scratch.
    } else if (const auto bytes = static_cast<int64_t>(item.file_size(gone)); !gone) {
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
