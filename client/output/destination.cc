#include "client/output/destination.h"

#include <algorithm>

#include "client/export/folder.h"
#include "store/database_files.h"

namespace hone {
namespace {

namespace fs = std::filesystem;

constexpr size_t kHeadBytes = 8192;

bool is_same_file(const Path& one, const Path& other) {
  std::error_code missing;
  return !other.empty() &&
         (fs::equivalent(one, other, missing) || real_path(one) == real_path(other));
}

// It goes by the header's application id, "HoSn".
bool is_snapshot(const Path& path) { return first_bytes(path, 72).ends_with("HoSn"); }

bool is_keys_folder(const Path& folder, const Options& options) {
  return is_same_file(folder, options.database.string() + ".keys") ||
         is_same_file(folder, real_path(options.database).string() + ".keys") ||
         (folder.extension() == ".keys" &&
          (is_sqlite_file(Path(folder).replace_extension()) || fs::exists(folder / "key.pem")));
}

bool is_input(const Path& path, const Options& options) {
  std::vector<Path> inputs(options.inputs.begin(), options.inputs.end());
  inputs.insert(inputs.end(), {options.quant, options.input_arrays});
  for (const auto& [role, file] : options.tensors) {
    if (role != Role::output) inputs.push_back(file);
  }
  std::error_code missing;
  return std::ranges::any_of(inputs, [&](const Path& input) {
    return fs::is_regular_file(input, missing) && fs::equivalent(path, input, missing);
  });
}

// Gives what must not be written at `path`, in words, or empty.
std::string treasure_at(const Path& path, Output kind, const Options& options) {
  const bool uses_file = options.server.empty();
  if (uses_file && is_same_file(path, options.database)) return "the database";
  for (const char* suffix : kSideFileSuffixes) {
    if (uses_file && is_same_file(path, real_path(options.database).string() + suffix))
      return "a part of the database " + options.database.string();
  }
  if (is_sqlite_file(path) && !is_snapshot(path)) return "a database";
  if (const std::optional<Path> database = database_beside(path))
    return "a part of the database " + database->string();
  const Path real = real_path(path);
  const bool adds_key = kind == Output::join_string && real.extension() == ".join";
  if (is_keys_folder(real, options) || (is_keys_folder(real.parent_path(), options) && !adds_key))
    return "among a server's keys";
  if (holds_key(first_bytes(path, kHeadBytes))) return "a key";
  return is_input(path, options) ? "an input of this command" : "";
}

// Snapshots, backups and libraries have stricter checks of their own.
bool may_replace(const Path& path, Output kind) {
  const std::string head = first_bytes(path, kHeadBytes);
  const Path extension = real_path(path).extension();
  if (head.empty()) return true;
  if (is_sqlite_file(path)) return kind == Output::snapshot || kind == Output::backup;
  if (kind == Output::tensor) return head.starts_with("\x93NUMPY") || extension == ".npy";
  if (kind == Output::arrays) return extension == ".npz";
  if (kind == Output::report)
    return head.starts_with("<!doctype html>") || extension == ".html" || extension == ".htm";
  return kind != Output::join_string;
}

void check_file(const Path& path, Output kind, const Options& options) {
  if (const std::string treasure = treasure_at(path, kind, options); !treasure.empty())
    reject("{} is {}; choose another place for the output", path.string(), treasure);
  if (!may_replace(path, kind)) {
    reject("{} holds something else; remove it, or choose another place for the output",
           path.string());
  }
}

}  // namespace

void check_output(const Path& path, Output kind, const Options& options) {
  if (path.empty()) return;
  check_file(path, kind, options);
  if (kind != Output::library && kind != Output::model) return;
  for (const std::string& name : top_level_files(options.name, kind == Output::model)) {
    check_file(path / name, kind, options);
    std::error_code no_folder;
    for (const auto& entry : fs::recursive_directory_iterator(path / name, no_folder))
      check_file(entry, kind, options);
  }
}

}  // namespace hone
