// Compiled kernels on disk, shared by all of a user's processes and bounded in size.
//
// An entry is named by a digest of the compiler, the flags and the code, and appears whole or not
// at all. Whoever uses one holds a shared lock on it, and eviction passes over what is locked, so
// a library cannot vanish between being built and being loaded.
#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <mutex>
#include <optional>

#include "kernels/compiler.h"
#include "kernels/cpu/isa.h"

namespace hone {

// A shared library or a GPU's binary that stays at `path` while this object lives.
struct Library {
  Path path;
  Descriptor lock;
};

// Thread-safe.
class CompileCache {
 public:
  CompileCache(const Path& folder, int64_t limit_bytes);
  // In $HONE_CACHE_DIR, or else hone/ in the user's cache folder, up to $HONE_CACHE_MB or 256 MiB.
  CompileCache();
  // The same size, in another place.
  explicit CompileCache(const Path& folder);

  bool is_writable() const;

  // These throw if the machine has none.
  const Compiler& compiler(Architecture architecture = cpu::kHostArchitecture);
  const Compiler& compiler(Backend gpu_backend, int device_number = 0);
  const Compiler& compiler_for(const Program& program, int device_number = 0);

  // Empty if `keep_waiting` gave up. Throws CompileError. Only OpenCL minds the device.
  std::optional<Library> build(const Program& program, const KeepWaiting& keep_waiting = {},
                               int device_number = 0);
  // For what was built elsewhere.
  Library adopt(const std::string& binary);
  // What `find` gave for this key, now or in any earlier process.
  std::string recall(const std::string& key, const std::function<std::string()>& find);

 private:
  // `make` writes "kernel.bin" into a folder, unless it gives up.
  std::optional<Library> obtain(const std::string& key,
                                const std::function<bool(const Path&)>& make);
  const Compiler& remember(const std::string& key, const std::function<Compiler()>& find);
  void evict() const;

  std::mutex mutex_;
  std::map<std::string, Compiler> compilers_;
  Path folder_;
  int64_t limit_bytes_;
  std::atomic<int64_t> added_bytes_;  // Since this process last evicted.
};

}  // namespace hone
