// Owners for file descriptors and scratch folders, and whole-file reading and writing.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace hone {

using Path = std::filesystem::path;

class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int fd) : fd_(fd) {}
  Descriptor(Descriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Descriptor();

  int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }

 private:
  int fd_ = -1;
};

// A new folder that only this user can enter, removed with all in it on destruction.
class ScratchFolder {
 public:
  ScratchFolder();
  explicit ScratchFolder(const Path& parent);
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  const Path& path() const { return path_; }

 private:
  Path path_;
};

// Rejects, as bad input, a file that cannot be read or holds more than `limit` bytes.
std::string read_file(const Path& path, size_t limit);

// The contents of a small file that need not exist, such as one under /sys.
std::optional<std::string> read_if_present(const Path& path);

// The first word of such a file, or empty; and that as a decimal number.
std::string word_in(const Path& path);
std::optional<int64_t> number_in(const Path& path);

// Gives what a folder holds under names that start with `prefix`, sorted. Empty if it cannot be
// read.
std::vector<Path> entries_of(const Path& folder, std::string_view prefix = "");

// Makes missing folders. A regular file is replaced in one step, so a failure keeps the old one.
void write_file(const Path& path, std::string_view bytes);
// Does the same for this user alone, and the file is on disk when it returns.
void write_secret_file(const Path& path, std::string_view bytes);

// Waits until a file, or a folder's list of names, is on disk.
void flush_to_disk(const Path& path);

// An unnamed file in memory, for a child's input or output, and the first `limit` bytes of one.
Descriptor memory_file(std::string_view bytes = "");
std::string contents(const Descriptor& file, size_t limit);

// It is empty when the variable is unset or empty.
std::optional<std::string> environment_variable(const char* name);

}  // namespace hone
