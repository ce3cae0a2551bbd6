#include "base/ownership.h"

#include <fmt/format.h>
#include <grp.h>
#include <pwd.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <array>

namespace hone {
namespace {

// Many systems give each user a group of the same name, and then a umask that lets it write.
bool is_private_group(gid_t id) {
  std::array<char, 4096> user_text{};
  std::array<char, 4096> group_text{};
  passwd user_entry{};
  group group_entry{};
  passwd* user = nullptr;
  group* owners = nullptr;
  getpwuid_r(geteuid(), &user_entry, user_text.data(), user_text.size(), &user);
  getgrgid_r(id, &group_entry, group_text.data(), group_text.size(), &owners);
  if (user == nullptr || owners == nullptr || user->pw_gid != id) return false;
  const std::string_view name = user->pw_name;
  for (char** member = owners->gr_mem; *member != nullptr; ++member) {
    if (*member != name) return false;
  }
  return owners->gr_name == name;
}

// In a folder with the sticky bit, such as /tmp, others can add names but not replace ours.
std::string exposure(const Path& path, bool trusts_sticky) {
  struct stat status = {};
  // A device on the way holds no names, whoever can write to it.
  if (lstat(path.c_str(), &status) != 0 || S_ISCHR(status.st_mode)) return "";
  if (status.st_uid != geteuid() && status.st_uid != 0)
    return fmt::format("{} belongs to user {}", path.string(), status.st_uid);
  if (trusts_sticky && (status.st_mode & S_ISVTX) != 0) return "";
  if ((status.st_mode & S_IWOTH) != 0) return "every user can write to " + path.string();
  // With an access control list, the group's bits stand for all whom the list names.
  if ((status.st_mode & S_IWGRP) != 0 &&
      (!is_private_group(status.st_gid) ||
       getxattr(path.c_str(), "system.posix_acl_access", nullptr, 0) > 0))
    return "other users can write to " + path.string();
  return "";
}

}  // namespace

std::string exposure_of(const Path& path) { return exposure(path, false); }

std::string exposure_of_tree(const Path& folder) {
  std::string found = exposure_of(folder);
  for (Path above = folder; found.empty() && above.has_relative_path();) {
    above = above.parent_path();
    found = exposure(above, true);
  }
  return found;
}

}  // namespace hone
