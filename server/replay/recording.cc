#include "server/replay/recording.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <random>
#include <set>

#include "base/csv.h"

namespace hone {
namespace {

constexpr const char* kFamily = "recorded";
constexpr size_t kMostBytes = 256 << 20;
constexpr size_t kMostKnobs = 64;
constexpr size_t kMostValues = 256;

class RecordedFamily : public Family {
 public:
  RecordedFamily(const Space& space, uint64_t seed)
      : space_(space), first_(space.at(std::mt19937_64(~seed)() % space.size())) {}

  std::string name() const override { return kFamily; }
  bool is_for(const Operator&) const override { return true; }
  bool runs_on(BackendId) const override { return true; }
  std::optional<std::string> refusal(const Workload&, const Target&) const override {
    return std::nullopt;
  }
  Space space(const Workload&, const Target&) const override { return space_; }
  std::vector<Guess> guesses(const Workload&, const Target&) const override { return {{first_}}; }
  Program generate(const Workload&, const Target&, const Config&) const override {
    fail("a recorded config has no code");
  }

 private:
  const Space& space_;
  Config first_;
};

std::optional<double> parse_time(std::string text) {
  if (text.empty()) return HUGE_VAL;
  std::ranges::replace(text, ',', '.');
  double time = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), time);
  const bool valid = error == std::errc() && end == text.data() + text.size() && time > 0;
  return valid ? std::optional(time) : std::nullopt;
}

// A spreadsheet may have written 16 as 16.0.
KnobValue parse_value(const std::string& text) {
  const size_t point = text.find_first_of(".,");
  const bool is_whole = point != text.npos && text.find_first_not_of('0', point + 1) == text.npos;
  const std::optional<int64_t> number = parse_integer(is_whole ? text.substr(0, point) : text);
  return number ? KnobValue(*number) : KnobValue(to_lower(text));
}

// A knob has numbers or words. A fraction counts as a word.
void keep_to_one_kind(const std::string& knob, PriorTrials& rows) {
  const auto is_number = [&](const History::Entry& row) {
    return std::holds_alternative<int64_t>(row.candidate.config.at(knob));
  };
  if (std::ranges::all_of(rows, is_number)) return;
  for (History::Entry& row : rows)
    row.candidate.config[knob] = to_text(row.candidate.config.at(knob));
}

// Each of the first few knobs' values must begin some row, so the space is built without visiting
// what is absent.
Space space_of(const std::vector<std::string>& names, const PriorTrials& rows) {
  std::vector<Knob> knobs;
  std::vector<Constraint> constraints;
  std::vector<std::vector<int64_t>> starts(rows.size());
  for (const std::string& name : names) {
    std::set<KnobValue> values;
    for (const History::Entry& row : rows) values.insert(row.candidate.config.at(name));
    if (values.size() > kMostValues)
      reject("the knob {} has over {} values", printable(name), kMostValues);
    knobs.push_back({name, {values.begin(), values.end()}});
    const auto seen = std::make_shared<std::set<std::vector<int64_t>>>();
    for (size_t i = 0; i < rows.size(); ++i) {
      const KnobValue& value = rows[i].candidate.config.at(name);
      const auto* number = std::get_if<int64_t>(&value);
      starts[i].push_back(number != nullptr ? *number
                                            : std::distance(values.begin(), values.find(value)));
      seen->insert(starts[i]);
    }
    constraints.push_back({{names.begin(), names.begin() + std::ssize(knobs)},
                           "a config must be in the file",
                           [seen](auto given) {
                             return seen->contains({given.begin(), given.end()});
                           }});
  }
  return {std::move(knobs), std::move(constraints)};
}

}  // namespace

Recording::Recording(const Path& file) : file_(file) {
  const std::vector<CsvRow> table = parse_csv(read_file(file, kMostBytes), file.string());
  if (table.size() < 2 || table[0].cells.size() < 2 || table[0].cells.size() > kMostKnobs + 1)
    reject("{} needs a header of 1 to {} knobs and a time, and rows below it", file.string(),
           kMostKnobs);
  std::vector<std::string> names;
  for (const std::string& cell : table[0].cells) names.push_back(to_lower(cell));
  if (names.back().find("time") == std::string::npos)
    reject("{}:{}: the last column must be the time, as time_ms, not '{}'", file.string(),
           table[0].line, printable(names.back()));
  names.pop_back();
  if (std::set(names.begin(), names.end()).size() != names.size())
    reject("{}:{}: two knobs have one name", file.string(), table[0].line);
  for (auto row = table.begin() + 1; row != table.end(); ++row) {
    const std::optional<double> time = parse_time(row->cells.back());
    if (!time)
      reject("{}:{}: the time '{}' is neither a positive number nor empty", file.string(),
             row->line, printable(row->cells.back()));
    Config& config = rows_.emplace_back(History::Entry{{kFamily}, *time}).candidate.config;
    for (size_t i = 0; i < names.size(); ++i) {
      if (row->cells[i].empty())
        reject("{}:{}: {} has no value", file.string(), row->line, printable(names[i]));
      config[names[i]] = parse_value(row->cells[i]);
    }
  }
  for (const std::string& name : names) keep_to_one_kind(name, rows_);
  const Space& space = space_.emplace(space_of(names, rows_));
  for (size_t i = 0; i < rows_.size(); ++i)
    numbers_.emplace(space.ranks_near(rows_[i].candidate.config), i);
}

void Recording::require_related(const Recording& other) const {
  const Config& ours = rows_[0].candidate.config;
  if (std::ranges::none_of(other.rows_[0].candidate.config,
                           [&](auto& knob) { return ours.contains(knob.first); }))
    reject("{} has none of the knobs of {}", other.file_.string(), file_.string());
}

std::vector<size_t> Recording::replay(Strategy strategy, size_t trials, uint64_t seed,
                                      const std::vector<PriorTrials>& priors) const {
  const RecordedFamily family(space_.value(), seed);
  // A recording is like a custom kernel, of which Hone knows only the knobs.
  const Catalog catalog({Custom{}}, {}, "", {&family});
  const std::unique_ptr<Search> search =
      make_search(strategy, catalog, seed, kDefaultMaxError, priors);
  History history;
  std::vector<size_t> order;
  while (order.size() < trials) {
    const std::optional<Candidate> next = search->propose(history);
    if (!next) break;
    const double time =
        rows_[order.emplace_back(numbers_.at(space_->ranks_near(next->config)))].score;
    history.add(*next,
                std::isinf(time) ? failure(Status::infeasible, "") : Outcome{.time_us = time});
  }
  return order;
}

}  // namespace hone
