// Writes kernels as a C library that does not depend on Hone. See docs/export.md.
#pragma once

#include <string>
#include <vector>

#include "client/import/inputs.h"
#include "client/output/output.h"
#include "kernels/compile/compile_cache.h"
#include "schema/answer.h"

namespace hone {

// Puts an export together aside, and only then touches its folder.
class Export {
 public:
  // Takes the models' weights at once, since lacking them is soon found out.
  Export(std::string name, const Inputs& inputs);

  // `answers` has one for each of the inputs' workloads. Returns the manifest.
  Json write(const std::vector<Answer>& answers, const Path& folder, Architecture architecture,
             CompileCache& cache) const;

 private:
  std::string name_;
  ScratchFolder scratch_;
  Json models_;
};

}  // namespace hone
