// A file that lists workloads, in any of the text formats. See docs/importing.md.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "schema/workload.h"

namespace hone {

constexpr size_t kMaxShapeListBytes = 16 << 20;

// The contents tell the format. Never empty. `name` is for messages.
std::vector<CountedWorkload> parse_shape_list(std::string_view bytes, const std::string& name);

}  // namespace hone
