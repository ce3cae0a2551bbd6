// One entry of a CSV or JSON list, whose fields may have the names that DeepBench or PyTorch give
// them. See docs/importing.md.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "schema/workload.h"

namespace hone {

// Returns Hone's own name for a column or a key.
std::string usual_name(std::string_view field);

// Tells whether a field describes its entry, and does not change the workload.
bool is_label(std::string_view field);

// Undoes what a spreadsheet does to a value: it may write 16 as 16.0 or 1.6e+01, and 3x3 with
// spaces.
std::string usual_value(std::string_view text);

// An entry's fields, on their way to a workload's text.
class Record {
 public:
  void add(std::string_view field, std::string_view value);
  CountedWorkload workload() &&;

 private:
  void put(const std::string& name, std::string value);
  std::optional<std::string> take(const std::string& name);
  void rename(const std::string& from, const std::string& to);
  bool take_flag(const std::string& name);
  std::string take_operator();
  void take_pytorch_arguments(bool is_gemm);
  std::string axes_of_input() const;
  std::string joined_axes(const std::string& key, const std::string& axes, const char* fallback);

  std::map<std::string, std::string> fields_;
};

}  // namespace hone
