// The folder that `hone export` or `hone compile` writes a library into.
#pragma once

#include <string>
#include <vector>

#include "base/files.h"

namespace hone {

constexpr const char* kManifest = "manifest.json";

// The files and folders that a library of this name replaces in its folder.
std::vector<std::string> top_level_files(const std::string& name, bool is_whole_model);

// Rejects a name that is no C identifier, and a folder where the library would overwrite files that
// an earlier one of the same name did not write.
void check_destination(const std::string& name, const Path& folder, bool is_whole_model);

// Copies a library that has been put together aside, and removes what is left of an earlier one.
void install_export(const Path& staged, const std::string& name, const Path& folder);

}  // namespace hone
