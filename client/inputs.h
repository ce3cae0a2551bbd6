// The INPUT arguments of a command: workload texts and workload files.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "schema/workload.h"

namespace hone {

constexpr size_t kMaxWorkloadFileBytes = 16 << 20;

// In order of first appearance, with equal workloads merged. A workload need not be quoted: an
// argument of the form key=value belongs to the one before it. Errors name the file and the line.
std::vector<CountedWorkload> read_inputs(const std::vector<std::string>& arguments);

// Rejects arguments that hold several.
Workload read_one_workload(const std::vector<std::string>& arguments);

// Whether the arguments are the text of one workload, as opposed to a list that may have one.
bool is_one_text(const std::vector<std::string>& arguments);

// `name` is for messages.
std::vector<CountedWorkload> parse_workload_file(std::string_view bytes, const std::string& name);

}  // namespace hone
