#include "bench/fleet/volatile_disk.h"

#include <sqlite3.h>

#include <algorithm>
#include <array>

namespace hone::bench {
namespace {

constexpr int64_t kSectorBytes = 512;

// What lies between a file's end and a write beyond it was once another file's.
void put(std::string& file, int64_t offset, std::string_view bytes) {
  file.resize(std::max(file.size(), offset + bytes.size()), '\x5a');
  file.replace(offset, bytes.size(), bytes);
}

}  // namespace

// SQLite's own VFS does the work, with four of its calls replaced.
struct VolatileCalls {
  struct Opened {
    sqlite3_io_methods methods;
    const sqlite3_io_methods* real;
    std::shared_ptr<VolatileDisk::File> file;
    bool
        flushes_folder;  // SQLite's VFS does so with the first flush of a journal that it may make.
  };

  static inline VolatileDisk* disk = nullptr;
  static inline sqlite3_vfs* real = nullptr;
  static inline sqlite3_vfs own = {};

  static Opened& opened(sqlite3_file* file) {
    return *reinterpret_cast<Opened*>(const_cast<sqlite3_io_methods*>(file->pMethods));
  }

  static int write(sqlite3_file* file, const void* bytes, int count, sqlite3_int64 offset) {
    const Opened& self = opened(file);
    if (self.file)
      disk->change(*self.file, {offset, std::string(static_cast<const char*>(bytes), count)});
    return self.real->xWrite(file, bytes, count, offset);
  }

  static int truncate(sqlite3_file* file, sqlite3_int64 size) {
    const Opened& self = opened(file);
    if (self.file) disk->change(*self.file, {size, std::nullopt});
    return self.real->xTruncate(file, size);
  }

  static int sync(sqlite3_file* file, int) {
    Opened& self = opened(file);
    if (self.file) disk->flush(*self.file, std::exchange(self.flushes_folder, false));
    return SQLITE_OK;
  }

  // A server here is too short-lived for the checkpoints that it asks for, so it keeps SQLite's.
  static int control(sqlite3_file* file, int operation, void* argument) {
    if (operation == SQLITE_FCNTL_PRAGMA &&
        std::string_view(static_cast<char**>(argument)[1]) == "wal_autocheckpoint")
      return SQLITE_OK;
    return opened(file).real->xFileControl(file, operation, argument);
  }

  static int close(sqlite3_file* file) {
    const std::unique_ptr<Opened> self(&opened(file));
    file->pMethods = self->real;
    return self->real->xClose(file);
  }

  static int open(sqlite3_vfs*, const char* name, sqlite3_file* file, int flags, int* given) {
    const int status = real->xOpen(real, name, file, flags, given);
    if (status != SQLITE_OK) return status;
    auto* self =
        new Opened{*file->pMethods, file->pMethods, name == nullptr ? nullptr : disk->open(name),
                   (flags & SQLITE_OPEN_CREATE) != 0 &&
                       (flags & (SQLITE_OPEN_WAL | SQLITE_OPEN_MAIN_JOURNAL)) != 0};
    self->methods.xWrite = write;
    self->methods.xTruncate = truncate;
    self->methods.xSync = sync;
    self->methods.xFileControl = control;
    self->methods.xClose = close;
    file->pMethods = &self->methods;
    return status;
  }

  static int remove(sqlite3_vfs*, const char* name, int flushes_folder) {
    disk->remove(name, flushes_folder != 0);
    return real->xDelete(real, name, 0);
  }
};

VolatileDisk::VolatileDisk(const Path& folder, Watcher watcher, bool lies)
    : folder_(std::filesystem::canonical(folder)), watcher_(std::move(watcher)), lies_(lies) {
  for (const auto& entry : std::filesystem::directory_iterator(folder_))
    names_[entry.path().filename()] = {std::make_shared<File>(read_file(entry.path(), SIZE_MAX))};
  using Calls = VolatileCalls;
  Calls::disk = this;
  Calls::real = sqlite3_vfs_find(nullptr);
  Calls::own = *Calls::real;
  Calls::own.zName = "volatile";
  Calls::own.xOpen = Calls::open;
  Calls::own.xDelete = Calls::remove;
  sqlite3_vfs_register(&Calls::own, 1);
}

VolatileDisk::~VolatileDisk() {
  sqlite3_vfs_unregister(&VolatileCalls::own);
  sqlite3_vfs_register(VolatileCalls::real, 1);
}

std::shared_ptr<VolatileDisk::File> VolatileDisk::open(const Path& path) {
  if (path.parent_path() != folder_) return nullptr;
  const std::lock_guard lock(mutex_);
  Files& files = names_.try_emplace(path.filename(), Files{nullptr}).first->second;
  if (!files.back()) files.push_back(std::make_shared<File>());
  return files.back();
}

void VolatileDisk::change(File& file, Change change) {
  watcher_(change.bytes.has_value());
  const std::lock_guard lock(mutex_);
  file.changes.push_back(std::move(change));
}

// A flush covers only the changes that came before its call.
void VolatileDisk::flush(File& file, bool with_folder) {
  std::unique_lock lock(mutex_);
  const size_t end = file.earlier_changes + file.changes.size();
  lock.unlock();
  watcher_(false);
  if (lies_) return;
  lock.lock();
  for (; file.earlier_changes < end; ++file.earlier_changes, file.changes.pop_front()) {
    const auto& [offset, bytes] = file.changes.front();
    bytes ? put(file.flushed, offset, *bytes) : file.flushed.resize(offset);
  }
  if (with_folder) flush_folder();
}

void VolatileDisk::remove(const Path& path, bool with_folder) {
  if (path.parent_path() != folder_) return;
  watcher_(false);
  const std::lock_guard lock(mutex_);
  names_[path.filename()].push_back(nullptr);
  if (with_folder && !lies_) flush_folder();
}

void VolatileDisk::flush_folder() {
  for (auto& [name, files] : names_) files.erase(files.begin(), files.end() - 1);
}

VolatileDisk::Image VolatileDisk::after_cut(std::mt19937& random) const {
  constexpr std::array kLosses = {0.0, 0.002, 0.02, 0.5, 1.0};
  std::bernoulli_distribution is_lost(kLosses[random() % kLosses.size()]);
  const std::lock_guard lock(mutex_);
  Image image;
  for (const auto& [name, files] : names_) {
    const std::shared_ptr<File>& file = files[random() % files.size()];
    if (!file) continue;
    std::string& left = image[name] = file->flushed;
    for (const auto& [offset, bytes] : file->changes) {
      if (!bytes && !is_lost(random)) left.resize(offset);
      for (int64_t at = 0, count = 0; bytes && at < std::ssize(*bytes); at += count) {
        count = std::min(kSectorBytes - (offset + at) % kSectorBytes, std::ssize(*bytes) - at);
        // Half of the sectors that are lost have been begun.
        const auto kept = !is_lost(random) ? count : random() % 2 * (random() % count);
        if (kept > 0) put(left, offset + at, std::string_view(*bytes).substr(at, kept));
      }
    }
  }
  return image;
}

}  // namespace hone::bench
