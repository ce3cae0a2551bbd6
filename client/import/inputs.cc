#include "client/import/inputs.h"

#include <algorithm>

#include "base/files.h"
#include "base/plain_text.h"
#include "client/import/shape_list.h"
#include "schema/ops/operator.h"
#include "schema/workload_rules.h"
#include "schema/workload_text.h"

namespace hone {
namespace {

bool is_file(const std::string& argument) {
  std::error_code ignored;
  return std::filesystem::exists(argument, ignored);
}

bool is_operator(const std::string& word) {
  return std::ranges::any_of(all_operators(), [&](const Operator* op) {
    return std::ranges::count(op->words(), word) > 0;
  });
}

struct Input {
  std::string text;  // Or a file's path.
  bool is_file = false;
};

std::vector<Input> group(const std::vector<std::string>& arguments) {
  std::vector<Input> inputs;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const std::string& argument = arguments[i];
    const std::vector<std::string> words = split_words(to_lower(argument));
    const auto is_pair = [](const std::string& text) {
      return text.substr(0, text.find(' ')).find('=') != std::string::npos && !is_file(text);
    };
    const bool continued = i + 1 < arguments.size() && is_pair(arguments[i + 1]);
    if (is_pair(argument) && !inputs.empty() && !inputs.back().is_file) {
      inputs.back().text += " " + argument;
    } else if (is_file(argument) && !continued) {
      inputs.push_back({argument, true});
    } else {
      const bool text = words.empty() || is_operator(words[0]) || continued ||
                        argument.find('=') != std::string::npos;
      inputs.push_back({argument, !text});
    }
  }
  return inputs;
}

std::vector<CountedWorkload> workloads_in(const Input& input) {
  if (input.text.find('\n') != std::string::npos)
    return parse_shape_list(input.text, "the argument");
  try {
    return {parse_counted_workload(plain_text(input.text, "it"))};
  } catch (const Error& error) {
    reject("'{}': {}", printable(input.text, 200), error.what());
  }
}

}  // namespace

Inputs read_inputs(const std::vector<std::string>& arguments, const ModelOptions& options) {
  std::vector<CountedWorkload> workloads;
  std::vector<Model> models;
  std::vector<KernelFile> kernels;
  for (const Input& input : group(arguments)) {
    if (input.is_file && is_model(input.text)) {
      models.push_back(import_model(read_file(input.text, kMaxModelBytes), input.text, options));
      for (const ModelLayer& layer : models.back().layers) workloads.push_back({layer.workload});
      continue;
    }
    const std::string bytes = input.is_file ? read_file(input.text, kMaxShapeListBytes) : "";
    if (is_kernel_file(bytes, input.text)) {
      workloads.push_back({kernels.emplace_back(parse_kernel_file(bytes, input.text)).workload});
    } else {
      const std::vector<CountedWorkload> listed =
          input.is_file ? parse_shape_list(bytes, input.text) : workloads_in(input);
      workloads.insert(workloads.end(), listed.begin(), listed.end());
    }
  }
  if (models.empty() && options != ModelOptions{})
    reject("--dim, --input-shape, --layout and --dtype are for a model, and no INPUT is one");
  return {merged(workloads), std::move(models), std::move(kernels)};
}

std::optional<Workload> read_kernel_space(const std::vector<std::string>& arguments) {
  // A pipe could not be read again.
  if (arguments.size() != 1 || !is_file(arguments[0]) ||
      !std::filesystem::is_regular_file(arguments[0]) || is_model(arguments[0]))
    return std::nullopt;
  const std::string bytes = read_file(arguments[0], kMaxShapeListBytes);
  if (!is_kernel_file(bytes, arguments[0])) return std::nullopt;
  return parse_kernel_space(bytes, arguments[0]);
}

std::vector<std::string> titles_of(const std::vector<std::string>& arguments) {
  std::vector<std::string> titles;
  for (const Input& input : group(arguments))
    titles.push_back(input.is_file ? Path(input.text).filename().string() : input.text);
  return titles;
}

bool is_one_text(const std::vector<std::string>& arguments) {
  const std::vector<Input> inputs = group(arguments);
  return inputs.size() == 1 && !inputs[0].is_file &&
         trim(inputs[0].text).find('\n') == std::string::npos;
}

}  // namespace hone
