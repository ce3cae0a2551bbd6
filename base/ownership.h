// Whether another user could change what a path holds. Root is trusted, since nothing keeps it out.
#pragma once

#include <string>

#include "base/files.h"

namespace hone {

// Says how another user could write to this file or folder, or is empty if none can.
std::string exposure_of(const Path& path);

// Does the same for a folder whose path has no links, counting those who could rename one above it.
// Parts of the path that do not exist yet are passed over.
std::string exposure_of_tree(const Path& folder);

}  // namespace hone
