// The text form of a Workload. See docs/workloads.md.
#pragma once

#include <string>
#include <string_view>

#include "schema/workload.h"

namespace hone {

// These are the languages of custom kernels, in the order of BackendId.
constexpr auto kLanguages = words("cpp", "cuda", "opencl");

// Parses and validates one workload. Errors name the key and the cause.
CountedWorkload parse_counted_workload(std::string_view text);

inline Workload parse_workload(std::string_view text) {
  return parse_counted_workload(text).workload;
}

// The canonical text: equal workloads give equal text. The database is keyed by it, so the text
// of an existing workload must never change.
std::string to_text(const Workload& workload);

}  // namespace hone
