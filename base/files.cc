#include "base/files.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>

#include "base/error.h"
#include "base/text.h"

namespace hone {
namespace {

void write_all(const Descriptor& file, std::string_view bytes, const Path& shown) {
  if (!file) fail_errno("cannot write " + shown.string());
  while (!bytes.empty()) {
    const ssize_t written = write(file.get(), bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) fail_errno("cannot write " + shown.string());
    if (written > 0) bytes.remove_prefix(written);
  }
}

}  // namespace

Descriptor::~Descriptor() {
  if (fd_ >= 0) close(fd_);
}

ScratchFolder::ScratchFolder() : ScratchFolder(environment_variable("TMPDIR").value_or("/tmp")) {}

ScratchFolder::ScratchFolder(const Path& parent) {
  std::string pattern = std::filesystem::absolute(parent) / "hone-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) fail_errno("cannot make a folder in " + parent.string());
  path_ = pattern;
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::string read_file(const Path& path, size_t limit) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  // A pipe has no size, so it can only be refused once it has given too much.
  struct stat status {};
  const size_t size =
      file && fstat(file.get(), &status) == 0 && S_ISREG(status.st_mode) ? status.st_size : 0;
  if (size > limit) reject("{} is over the limit of {} bytes", path.string(), limit);
  std::string bytes;
  bytes.reserve(size);
  std::array<char, 65536> chunk;
  while (file) {
    const ssize_t count = read(file.get(), chunk.data(), chunk.size());
    if (count == 0) return bytes;
    if (count < 0 && errno != EINTR) break;
    if (count > 0) bytes.append(chunk.data(), count);
    if (bytes.size() > limit) reject("{} is over the limit of {} bytes", path.string(), limit);
  }
  reject("cannot read {}: {}", path.string(), std::generic_category().message(errno));
}

std::optional<std::string> read_if_present(const Path& path) {
  try {
    return read_file(path, size_t{1} << 24);
  } catch (const Error&) {
    return std::nullopt;
  }
}

std::string word_in(const Path& path) {
  const std::vector<std::string> words = split_words(read_if_present(path).value_or(""));
  return words.empty() ? "" : printable(words[0]);
}

std::optional<int64_t> number_in(const Path& path) { return parse_integer(word_in(path)); }

std::vector<Path> entries_of(const Path& folder, std::string_view prefix) {
  std::vector<Path> paths;
  std::error_code unreadable;
  for (const auto& entry : std::filesystem::directory_iterator(folder, unreadable)) {
    if (entry.path().filename().string().starts_with(prefix)) paths.push_back(entry);
  }
  std::sort(paths.begin(), paths.end());
  return paths;
}

void write_file(const Path& path, std::string_view bytes) {
  namespace fs = std::filesystem;
  constexpr int kFlags = O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC;
  std::error_code error;
  if (path.has_parent_path()) fs::create_directories(path.parent_path(), error);
  if (error) fail("cannot make the folder of {}: {}", path.string(), error.message());

  // A rename would replace a link, a pipe or /dev/stdout instead of writing through it.
  const fs::file_status status = fs::symlink_status(path, error);
  if (fs::exists(status) && !fs::is_regular_file(status)) {
    write_all(Descriptor(open(path.c_str(), kFlags, 0666)), bytes, path);
    return;
  }
  const Path draft = fmt::format("{}.{}.tmp", path.string(), syscall(SYS_gettid));
  try {
    write_all(Descriptor(open(draft.c_str(), kFlags, 0666)), bytes, path);
    if (rename(draft.c_str(), path.c_str()) != 0) fail_errno("cannot write " + path.string());
  } catch (const Error&) {
    fs::remove(draft, error);
    throw;
  }
}

void write_secret_file(const Path& path, std::string_view bytes) {
  const ScratchFolder scratch(std::filesystem::absolute(path).parent_path());
  const Path draft = scratch.path() / "secret";
  write_all(Descriptor(open(draft.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600)), bytes, path);
  flush_to_disk(draft);
  if (rename(draft.c_str(), path.c_str()) != 0) fail_errno("cannot write " + path.string());
  flush_to_disk(scratch.path().parent_path());
}

void flush_to_disk(const Path& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file || fsync(file.get()) != 0) fail_errno("cannot write " + path.string());
}

Descriptor memory_file(std::string_view bytes) {
  Descriptor file(memfd_create("hone", MFD_CLOEXEC));
  if (!file || pwrite(file.get(), bytes.data(), bytes.size(), 0) != std::ssize(bytes))
    fail_errno("cannot make a file in memory");
  return file;
}

std::string contents(const Descriptor& file, size_t limit) {
  std::string bytes(limit, '\0');
  const ssize_t count = pread(file.get(), bytes.data(), limit, 0);
  bytes.resize(count < 0 ? 0 : count);
  return bytes;
}

std::optional<std::string> environment_variable(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

}  // namespace hone
