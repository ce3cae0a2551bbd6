#include "client/inputs.h"

#include "base/files.h"
#include "base/plain_text.h"
#include "schema/workload_rules.h"
#include "schema/workload_text.h"

namespace hone {
namespace {

bool is_file(const std::string& argument) {
  std::error_code ignored;
  return std::filesystem::exists(argument, ignored);
}

bool is_operator(const std::string& word) {
  return word == "conv" || word == "deconv" || word == "gemm";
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

}  // namespace

std::vector<CountedWorkload> parse_workload_file(std::string_view bytes, const std::string& name) {
  const std::string text = plain_text(bytes);
  if (text.find('\0') != std::string::npos) reject("{} is not a text file of workloads", name);
  std::vector<CountedWorkload> workloads;
  size_t number = 0;
  for (const std::string& line : split(text, '\n')) {
    ++number;
    if (trim(line.substr(0, line.find('#'))).empty()) continue;
    try {
      workloads.push_back(parse_counted_workload(line));
    } catch (const Error& error) {
      reject("{}:{}: {}", name, number, error.what());
    }
  }
  if (workloads.empty()) reject("{} has no workloads", name);
  return workloads;
}

std::vector<CountedWorkload> read_inputs(const std::vector<std::string>& arguments) {
  std::vector<CountedWorkload> workloads;
  for (const Input& input : group(arguments)) {
    if (input.is_file || input.text.find('\n') != std::string::npos) {
      const std::vector<CountedWorkload> lines =
          input.is_file
              ? parse_workload_file(read_file(input.text, kMaxWorkloadFileBytes), input.text)
              : parse_workload_file(input.text, "the argument");
      workloads.insert(workloads.end(), lines.begin(), lines.end());
      continue;
    }
    try {
      workloads.push_back(parse_counted_workload(plain_text(input.text)));
    } catch (const Error& error) {
      reject("'{}': {}", printable(input.text, 200), error.what());
    }
  }
  return merged(workloads);
}

Workload read_one_workload(const std::vector<std::string>& arguments) {
  const std::vector<CountedWorkload> workloads = read_inputs(arguments);
  if (workloads.size() != 1) reject("this command takes one workload, not {}", workloads.size());
  return workloads[0].workload;
}

bool is_one_text(const std::vector<std::string>& arguments) {
  const std::vector<Input> inputs = group(arguments);
  return inputs.size() == 1 && !inputs[0].is_file &&
         trim(inputs[0].text).find('\n') == std::string::npos;
}

}  // namespace hone
