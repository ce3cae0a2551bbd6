// The problem descriptors of oneDNN's benchdnn: convolution, inner product and matmul.
#pragma once

#include <string_view>

#include "schema/workload.h"

namespace hone {

// Whether a line without its comment starts as one does.
bool is_benchdnn(std::string_view line);

// A name that ends in `*N` gives the count.
CountedWorkload parse_benchdnn(std::string_view line);

}  // namespace hone
