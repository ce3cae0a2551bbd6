#include "schema/workload_text.h"

#include <algorithm>

#include "schema/ops/fields.h"
#include "schema/ops/operator.h"
#include "schema/workload_rules.h"

namespace hone {
namespace {

const Operator& operator_named(const std::string& word) {
  std::vector<std::string> known;
  for (const Operator* op : all_operators()) {
    for (const std::string_view each : op->words()) {
      if (known.emplace_back(each) == word) return *op;
    }
  }
  const std::string last = known.back();
  known.pop_back();
  reject("a workload starts with {} or {}, not '{}'", join(known, ", "), last, printable(word));
}

}  // namespace

CountedWorkload parse_counted_workload(std::string_view text) {
  const std::vector<std::string> parts = split_words(to_lower(text.substr(0, text.find('#'))));
  if (parts.empty()) reject("the workload is empty");
  const Operator& op = operator_named(parts[0]);
  std::vector<std::string_view> keys = op.keys();
  keys.emplace_back("count");
  const Fields fields(parts[0], keys, std::span(parts).subspan(1));
  const Workload workload = op.parse(fields);
  validate(workload);
  const int64_t count = fields.number("count", "1");
  validate_count(count);
  return {workload, count};
}

std::string to_text(const Workload& workload) { return workload.op().text(workload); }

}  // namespace hone
