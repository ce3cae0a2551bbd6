// Only this file knows where the sources are, so a compiler's cache serves every other in any
// clone.
#include "tests/support/support.h"

namespace hone::test {

std::string source_path(const std::string& relative) { return HONE_SOURCE_DIR "/" + relative; }

}  // namespace hone::test
