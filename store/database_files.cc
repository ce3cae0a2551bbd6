#include "store/database_files.h"

#include <fcntl.h>
#include <sys/vfs.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"

namespace hone {

namespace fs = std::filesystem;

Path real_path(const Path& path) {
  constexpr int kMostLinks = 40;
  Path real = fs::absolute(path);
  std::error_code error;
  for (int links = 0; links < kMostLinks; ++links) {
    if (Path known = fs::weakly_canonical(real, error); !error) real = std::move(known);
    if (!fs::is_symlink(real, error)) break;
    real = real.parent_path() / fs::read_symlink(real);
  }
  return real.has_filename() ? real : real.parent_path();
}

std::string first_bytes(const Path& path, size_t count) {
  std::error_code missing;
  if (!fs::is_regular_file(path, missing)) return "";
  return contents(Descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC)), count);
}

bool is_sqlite_file(const Path& path) { return first_bytes(path, 15) == "SQLite format 3"; }

std::optional<Path> database_beside(const Path& path) {
  const std::string name = real_path(path);
  for (const std::string_view suffix : kSideFileSuffixes) {
    if (!name.ends_with(suffix)) continue;
    if (Path database = name.substr(0, name.size() - suffix.size()); is_sqlite_file(database))
      return database;
  }
  return std::nullopt;
}

bool holds_key(std::string_view head) {
  return trim(head).starts_with("hone://") || trim(head).starts_with("-----BEGIN ");
}

bool is_network_file_system(uint32_t type) {
  constexpr auto kTypes = std::to_array<uint32_t>({
      0x00006969,  // NFS
      0x0000517b,  // SMB
      0xff534d42,  // CIFS
      0xfe534d42,  // SMB2
      0x0bd00bd0,  // Lustre
      0x47504653,  // GPFS
      0x19830326,  // BeeGFS
      0x00c36400,  // Ceph
      0xaad7aaea,  // PanFS
      0x18031977,  // WekaFS
      0x20030528,  // OrangeFS
      0x5346414f,  // OpenAFS
      0x6b414653,  // kAFS
      0x01161970,  // GFS2
      0x7461636f,  // OCFS2
      0x01021997,  // 9P
      0x786f4256,  // VirtualBox's shared folders
      0x65735546,  // FUSE, as for sshfs, GlusterFS and virtiofs
  });
  return std::ranges::count(kTypes, type) > 0;
}

bool can_use_write_ahead_log(const Path& database) {
  const std::string wish = environment_variable("HONE_JOURNAL").value_or("auto");
  if (wish == "rollback") return false;
  if (wish != "auto") reject("HONE_JOURNAL={} must be auto or rollback", printable(wish));
  struct statfs system = {};
  return statfs(database.c_str(), &system) == 0 &&
         !is_network_file_system(static_cast<uint32_t>(system.f_type));
}

}  // namespace hone
