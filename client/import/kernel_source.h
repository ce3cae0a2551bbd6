// A kernel's source as one text, for workers that have none of its files.
#pragma once

#include <vector>

#include "base/files.h"

namespace hone {

// Puts each header that lies beside its includer or in one of `folders` in place of its #include.
// A compiler's messages still name the files and their lines.
std::string source_with_headers(const Path& file, const std::vector<Path>& folders);

}  // namespace hone
