#include "schema/workload_text.h"

#include <algorithm>

#include "base/spelling.h"
#include "schema/ops/fields.h"
#include "schema/ops/operator.h"
#include "schema/workload_rules.h"

namespace hone {
namespace {

const Operator& operator_of(const std::string& word, std::span<const std::string> pairs) {
  std::vector<std::string> known;
  for (const Operator* op : all_operators()) {
    for (const std::string_view each : op->words()) {
      if (each == word && op->is_meant_by(pairs)) return *op;
      if (std::ranges::count(known, each) == 0) known.emplace_back(each);
    }
  }
  const std::vector<std::string_view> words(known.begin(), known.end());
  const std::string hint = likely_word(word, words) ? "; " + suggestion(word, words) : "";
  const std::string last = known.back();
  known.pop_back();
  reject("a workload starts with {} or {}, not '{}'{}", join(known, ", "), last, printable(word),
         hint);
}

}  // namespace

CountedWorkload parse_counted_workload(std::string_view text) {
  const std::vector<std::string> parts = split_words(to_lower(text.substr(0, text.find('#'))));
  if (parts.empty()) reject("the workload is empty");
  const Operator& op = operator_of(parts[0], std::span(parts).subspan(1));
  std::vector<std::string_view> keys = op.keys();
  keys.emplace_back("count");
  const Fields fields(parts[0], keys, std::span(parts).subspan(1), op.ranged_keys());
  Workload workload = op.parse(fields);
  workload.least = fields.least();
  validate(workload);
  const int64_t count = fields.number("count", "1");
  validate_count(count);
  return {workload, count};
}

std::string to_text(const Workload& workload) {
  std::string text = workload.op().text(workload);
  for (const auto& [name, least] : workload.least) insert_least(text, name, least);
  return text;
}

}  // namespace hone
