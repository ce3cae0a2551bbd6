// Writes kernels as a C library that does not depend on Hone. See docs/export.md.
#pragma once

#include <string>
#include <vector>

#include "client/output.h"
#include "kernels/compile_cache.h"
#include "schema/answer.h"

namespace hone {

// Rejects a name that is no C identifier, and a folder where the export would overwrite files that
// an earlier export of the same name did not write.
void check_destination(const std::string& name, const Path& folder);

// Builds the library aside, and only then touches `folder`. Returns the manifest.
Json write_library(const std::vector<Answer>& answers, const std::string& name, const Path& folder,
                   Architecture architecture, CompileCache& cache);

// That of a CPU target. For a GPU it is `wish`, or else aarch64 for a Mali and this machine's for
// the others.
Architecture architecture_for(const Target& target, std::optional<Architecture> wish);

}  // namespace hone
