// Compiled kernels on disk, shared by all of a user's processes and bounded in size.
//
// An entry is the file KEY-SUM.bin, where KEY is a digest of the compiler, the flags and the code,
// and SUM is one of the file itself. KEY.sum holds SUM. So damage to either file shows before
// anything is loaded, and the entry is built again. Whoever uses one holds a shared lock on it, and
// eviction passes over what is locked, so a library cannot vanish between being built and being
// loaded.
#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <mutex>
#include <optional>

#include "kernels/compile/compiler.h"

namespace hone {

// A shared library or a GPU's binary that stays at `path` while this object lives.
struct Library {
  Path path;
  Descriptor lock;

  // Tells whether the file still holds what was built.
  bool is_intact() const;
};

// It is thread-safe.
class CompileCache {
 public:
  // The caller vouches that no other user can write in `folder`.
  CompileCache(const Path& folder, int64_t limit_bytes);
  // In $HONE_CACHE_DIR, or else hone/ in the user's cache folder, up to $HONE_CACHE_MB or 256 MiB.
  // If another user could put code there, it is in a temporary folder that ends with this object.
  CompileCache();
  // This has the same size, in another place.
  explicit CompileCache(const Path& folder);

  // Tells whether it can keep new entries for later processes.
  bool is_writable() const;
  // Why the usual folder is not used, or empty.
  const std::string& refusal() const { return refusal_; }

  // These throw if the machine has none.
  const Compiler& compiler(Architecture architecture = kHostArchitecture);
  const Compiler& compiler(const CompilerCommand& command);
  const Compiler& compiler_for(const Program& program, int device_number = 0);

  // The result is empty if `keep_waiting` gave up. Throws CompileError if the code is at fault, and
  // any other Error if the machine is. Only OpenCL minds the device.
  std::optional<Library> build(const Program& program, const KeepWaiting& keep_waiting = {},
                               int device_number = 0);
  // Takes in what was built elsewhere.
  Library adopt(const std::string& binary);
  // Gives what `find` gave for this key, now or in any earlier process.
  std::string recall(const std::string& key, const std::function<std::string()>& find);

 private:
  // `make` writes "kernel.bin" into a folder, unless it gives up.
  std::optional<Library> obtain(const std::string& key,
                                const std::function<bool(const Path&)>& make);
  Library install(const Path& built, const std::string& name) const;
  void evict() const;

  std::mutex mutex_;
  std::map<std::vector<std::string>, Compiler> compilers_;
  Path folder_;
  std::string refusal_;
  std::optional<ScratchFolder> temporary_;
  std::once_flag refusal_logged_;
  int64_t limit_bytes_;
  std::atomic<int64_t> added_bytes_;  // Since this process last evicted.
};

}  // namespace hone
