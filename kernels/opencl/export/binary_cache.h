// Keeps what the driver has compiled for an export, so that only a program's first start waits for
// that. It stands alone, because exported libraries get a copy.
//
// An entry is named after its source and its device's driver, and ends with a digest of itself. It
// is used only from a folder that no other user can write in. Any trouble just means compiling.
#pragma once

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "driver.h"

namespace hone_opencl {

class CachedBinary {
 public:
  CachedBinary(void* device, const char* source, const char* options) : folder_(open_folder()) {
    constexpr unsigned kDeviceName = 0x102b;
    constexpr unsigned kDriverVersion = 0x102d;
    constexpr unsigned kDeviceVersion = 0x102f;
    Digest key = digest(source, strlen(source), digest(options, strlen(options)));
    for (const unsigned what : {kDeviceName, kDriverVersion, kDeviceVersion}) {
      std::array<char, 1024> text{};
      HONE_OPENCL(int, clGetDeviceInfo, device, what, text.size(), text.data(), kNone);
      key = digest(text.data(), text.size(), key);
    }
    snprintf(name_.data(), name_.size(), "%016lx%016lx.clbin", static_cast<uint64_t>(key >> 64),
             static_cast<uint64_t>(key));
  }
  CachedBinary(const CachedBinary&) = delete;
  CachedBinary& operator=(const CachedBinary&) = delete;
  ~CachedBinary() {
    if (folder_ >= 0) close(folder_);
  }

  // Gives a cl_program that has yet to be built, or null.
  void* load(void* context, void* device) const {
    const int file = openat(folder_, name_.data(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (file < 0) return nullptr;
    const off_t whole = lseek(file, 0, SEEK_END);
    char* bytes = whole > off_t{sizeof(Digest)} ? static_cast<char*>(malloc(whole)) : nullptr;
    void* program = nullptr;
    if (bytes != nullptr && pread(file, bytes, whole, 0) == whole) {
      size_t size = whole - sizeof(Digest);
      if (const Digest sum = digest(bytes, size); memcmp(&sum, bytes + size, sizeof sum) == 0)
        program = HONE_OPENCL(void*, clCreateProgramWithBinary, context, 1U, &device, &size, &bytes,
                              kNone, kNone);
    }
    free(bytes);
    close(file);
    return program;
  }

  // A program for several devices is not kept. Two writers at once may spoil an entry, which its
  // digest then shows.
  void store(void* program) const {
    constexpr unsigned kBinarySizes = 0x1165;
    constexpr unsigned kBinaries = 0x1166;
    size_t size = 0;
    if (folder_ < 0 ||
        HONE_OPENCL(int, clGetProgramInfo, program, kBinarySizes, sizeof size, &size, kNone) != 0)
      return;
    char* bytes = static_cast<char*>(malloc(size + sizeof(Digest)));
    if (bytes != nullptr &&
        HONE_OPENCL(int, clGetProgramInfo, program, kBinaries, sizeof bytes, &bytes, kNone) == 0) {
      const Digest sum = digest(bytes, size);
      memcpy(bytes + size, &sum, sizeof sum);
      const int file = openat(folder_, name_.data(),
                              O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOFOLLOW, 0600);
      if (file >= 0 && write(file, bytes, size + sizeof sum) < 0)
        unlinkat(folder_, name_.data(), 0);
      if (file >= 0) close(file);
    }
    free(bytes);
  }

 private:
  __extension__ using Digest = unsigned __int128;

  // This is FNV-1a.
  static Digest digest(const char* bytes, size_t size,
                       Digest sum = Digest{0x6c62272e07bb0142} << 64 | 0x62b821756295c58d) {
    for (size_t i = 0; i < size; ++i)
      sum = (sum ^ static_cast<unsigned char>(bytes[i])) * (Digest{1} << 88 | 0x13b);
    return sum;
  }

  static int open_folder() {
    std::array<char, 4096> path{};
    for (const auto& [variable, rest] : {std::array{"HONE_CACHE_DIR", ""},
                                         {"XDG_CACHE_HOME", "/hone"},
                                         {"HOME", "/.cache/hone"}}) {
      if (const char* root = secure_getenv(variable); path[0] == 0 && root != nullptr && *root != 0)
        snprintf(path.data(), path.size(), "%s%s/opencl/", root, rest);
    }
    for (char* end = path.data(); *end != 0 && (end = strchr(end + 1, '/')) != nullptr;) {
      *end = 0;
      mkdir(path.data(), 0700);
      *end = '/';
    }
    const int folder = open(path.data(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    // fstat would need glibc 2.33.
    struct statx status {};
    if (folder < 0 || (statx(folder, "", AT_EMPTY_PATH, STATX_UID | STATX_MODE, &status) == 0 &&
                       status.stx_uid == geteuid() && (status.stx_mode & (S_IWGRP | S_IWOTH)) == 0))
      return folder;
    close(folder);
    return -1;
  }

  int folder_;
  std::array<char, 48> name_{};
};

}  // namespace hone_opencl
