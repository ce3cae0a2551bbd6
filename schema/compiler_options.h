// The options that a custom kernel may give its compiler. They only shape the code: none names a
// file, a program or a processor.
#pragma once

#include <algorithm>
#include <string>

#include "schema/target.h"

namespace hone {

// A last N stands for a number, as in -O3 or -std=c++17.
inline const char* allowed_options(BackendId backend) {
  if (backend == BackendId::cuda) {
    return "-std=c++N --std=c++N -ON -use_fast_math --use_fast_math -maxrregcount=N "
           "--maxrregcount=N --fmad=false --ftz=true --prec-div=false --prec-sqrt=false -lineinfo "
           "--restrict -w";
  }
  if (backend == BackendId::opencl) {
    return "-cl-std=CLN -cl-fast-relaxed-math -cl-mad-enable -cl-no-signed-zeros "
           "-cl-unsafe-math-optimizations -cl-finite-math-only -cl-denorms-are-zero "
           "-cl-single-precision-constant -w";
  }
  return "-std=c++N -ON -ffast-math -fno-math-errno -ffp-contract=off -funroll-loops "
         "-ftree-vectorize -fno-tree-vectorize -mprefer-vector-width=N -fopenmp -fexceptions -Wall "
         "-w";
}

inline bool is_allowed_option(BackendId backend, const std::string& option) {
  const std::string stem = option.substr(0, option.find_last_not_of("0123456789.") + 1);
  return !option.ends_with('N') && option.size() <= stem.size() + 3 &&
         std::ranges::count(split_words(allowed_options(backend)),
                            stem == option ? option : stem + "N") > 0;
}

}  // namespace hone
