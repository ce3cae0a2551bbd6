#include "client/export/folder.h"

#include "client/output/output.h"

namespace hone {
namespace {

namespace fs = std::filesystem;

Json manifest_in(const Path& folder) {
  return Json::parse(read_if_present(folder / kManifest).value_or(""), nullptr, false);
}

}  // namespace

std::vector<std::string> top_level_files(const std::string& name, bool is_whole_model) {
  return {name + ".h",
          name + ".cc",
          name + "_kernels",
          name + (is_whole_model ? ".weights" : "_weights"),
          "lib" + name + ".so",
          "CMakeLists.txt",
          kManifest};
}

void check_destination(const std::string& name, const Path& folder, bool is_whole_model) {
  if (!is_identifier(name) || name.size() > 100) {
    reject("--name {} must be a C identifier of at most 100 letters, digits and underscores",
           printable(name));
  }
  if (folder.empty() || (fs::exists(folder) && !fs::is_directory(folder))) {
    reject("--out '{}' is not a folder", folder.string());
  }
  const Json earlier = manifest_in(folder);
  const bool is_own = earlier.is_object() && earlier.value("generator", Json()) == "hone" &&
                      earlier.value("name", Json()) == name;
  for (const std::string& file : top_level_files(name, is_whole_model)) {
    const bool was_written = is_own && (!file.ends_with(".weights") || earlier.contains("weights"));
    if (!was_written && fs::exists(folder / file)) {
      reject("{} exists and is not from an earlier export of {}; choose another --out",
             (folder / file).string(), name);
    }
  }
}

void install_export(const Path& staged, const std::string& name, const Path& folder) {
  const Json earlier = manifest_in(folder);
  // The manifest goes first, so that an export which fails half way can be run again.
  write_file(folder / kManifest, read_file(staged / kManifest, SIZE_MAX));
  fs::remove_all(folder / (name + "_kernels"));
  if (earlier.contains("models")) fs::remove_all(folder / (name + "_weights"));
  if (earlier.contains("weights")) fs::remove(folder / (name + ".weights"));
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(staged)) {
    if (!entry.is_regular_file() || entry.path().extension() == ".o") continue;
    write_file(folder / entry.path().lexically_relative(staged), read_file(entry, SIZE_MAX));
  }
}

}  // namespace hone
