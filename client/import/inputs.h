// The INPUT arguments of a command: workload texts, shape lists, models and T1 files.
#pragma once

#include <string>
#include <vector>

#include "client/import/kernel_file.h"
#include "client/import/model.h"

namespace hone {

struct Inputs {
  std::vector<CountedWorkload> workloads;  // In order of first appearance, with equal ones merged.
  std::vector<Model> models;               // Whose layers are among those.
  std::vector<KernelFile> kernels;         // Likewise.
};

// A workload need not be quoted: an argument of the form key=value belongs to the one before it.
// Errors name the file and the line.
Inputs read_inputs(const std::vector<std::string>& arguments, const ModelOptions& options = {});

// As parse_kernel_space, if the arguments are one T1 file.
std::optional<Workload> read_kernel_space(const std::vector<std::string>& arguments);

// Gives each input's text, or its file's name without the folder.
std::vector<std::string> titles_of(const std::vector<std::string>& arguments);

// Tells whether the arguments are the text of one workload, as opposed to a list that may have one.
bool is_one_text(const std::vector<std::string>& arguments);

}  // namespace hone
