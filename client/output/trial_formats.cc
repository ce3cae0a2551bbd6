#include "client/output/trial_formats.h"

#include <fmt/chrono.h>

#include <map>

#include "client/output/spool.h"
#include "client/output/table.h"
#include "schema/workload_text.h"

namespace hone {
namespace {

// These are in the order of Status.
constexpr auto kInvalidities =
    words("correct", "runtime", "compile", "correctness", "runtime", "timeout");

Json t4_result(const Trial& trial) {
  const Outcome& outcome = trial.outcome;
  const Workload& workload = trial.problem.workload;
  Json configuration = to_json(trial.candidate.config);
  if (workload.custom() == nullptr) configuration["family"] = trial.candidate.family;
  Json times = Json::object();
  Json measurements = Json::array();
  if (outcome.ok()) {
    times["runtimes"] = Json::array({outcome.time_us / 1000});
    measurements.push_back({{"name", "time"}, {"value", outcome.time_us / 1000}, {"unit", "ms"}});
  }
  if (outcome.error && workload.is_verified())
    measurements.push_back({{"name", "error"}, {"value", *outcome.error}, {"unit", ""}});
  return {{"timestamp", fmt::format("{:%FT%T}.{:03}+00:00", fmt::gmtime(trial.created_ms / 1000),
                                    trial.created_ms % 1000)},
          {"configuration", configuration},
          {"times", times},
          {"invalidity", kInvalidities.at(static_cast<size_t>(outcome.status))},
          {"correctness", outcome.ok() && workload.is_verified() ? 1 : 0},
          {"measurements", measurements},
          {"objectives", Json::array({"time"})},
          {"workload", to_text(workload)},
          {"target", trial.problem.target.name()},
          {"cache", name(trial.problem.cache)}};
}

// It is one line, and a spreadsheet that parts it at semicolons or tabs finds no formula either.
std::string csv_cell(const Json& value) {
  if (!value.is_string()) return value.is_null() ? "" : value.dump();
  std::string cell = "\"";
  bool at_start = true;
  for (const char given : value.get_ref<const std::string&>()) {
    const char letter = static_cast<unsigned char>(given) < ' ' ? ' ' : given;
    if (at_start && std::string_view("=+-@").find(letter) != std::string_view::npos) cell += '\'';
    at_start = letter == ';' || (at_start && (letter == ' ' || letter == '"'));
    cell.append(letter == '"' ? 2 : 1, letter);
  }
  return cell + '"';
}

// Writes an array that is the last member of a document, laid out as json_text() would.
class LastArray {
 public:
  LastArray(std::string_view opening, const TextSink& out) : out_(out) { out_(opening); }

  void add(const Json& item) {
    std::string text = std::exchange(is_empty_, false) ? "" : ",";
    for (const std::string& line : split(trim(json_text(item)), '\n'))
      text.append("\n    ").append(line);
    out_(text);
  }

  void close() const { out_(is_empty_ ? "]\n}\n" : "\n  ]\n}\n"); }

 private:
  const TextSink& out_;
  bool is_empty_ = true;
};

std::string remark_on(const Outcome& outcome) {
  if (!outcome.ok()) return outcome.reason;
  if (outcome.conditions.throttled) return "timed while throttled";
  return outcome.conditions.contended ? "timed while the machine was busy" : "";
}

// The cells of a trial's row in a table, and then what goes below the row.
std::vector<std::string> table_row(const Trial& trial) {
  const Outcome& outcome = trial.outcome;
  const bool has_error = outcome.error && trial.problem.workload.is_verified();
  return {std::to_string(trial.id),
          std::to_string(trial.job),
          name(trial.phase),
          name(outcome.status),
          outcome.ok() ? time_text(outcome.time_us) : "",
          outcome.ok() ? fmt::format("{:.1f}%", 100 * outcome.spread) : "",
          has_error ? fmt::format("{:.1e}", *outcome.error) : "",
          trial.candidate.family,
          to_text(trial.candidate.config),
          remark_on(outcome)};
}

}  // namespace

Json to_json(const Trial& trial) {
  const Outcome& outcome = trial.outcome;
  const auto if_ok = [&](double figure) { return outcome.ok() ? Json(figure) : Json(); };
  const Conditions& conditions = outcome.conditions;
  return {{"trial", trial.id},
          {"job", trial.job},
          {"workload", to_text(trial.problem.workload)},
          {"target", trial.problem.target.name()},
          {"cache", name(trial.problem.cache)},
          {"phase", name(trial.phase)},
          {"family", trial.candidate.family},
          {"config", to_json(trial.candidate.config)},
          {"status", name(outcome.status)},
          {"reason", outcome.reason},
          {"time_us", if_ok(outcome.time_us)},
          {"spread", if_ok(outcome.spread)},
          {"error", trial.problem.workload.is_verified() ? if_set(outcome.error) : Json()},
          {"frequency_mhz", if_set(conditions.frequency_mhz)},
          {"temperature_c", if_set(conditions.temperature_c)},
          {"governor", text_or_null(conditions.governor)},
          {"throttled", conditions.throttled},
          {"contended", conditions.contended},
          {"worker", trial.provenance.worker},
          {"token", text_or_null(trial.provenance.token)},
          {"builder", text_or_null(trial.provenance.builder)},
          {"toolchain", trial.toolchain},
          {"created_ms", trial.created_ms}};
}

void write_json(const TrialSource& trials, const TextSink& out) {
  LastArray array("{\n  \"trials\": [", out);
  trials([&](const Trial& trial) { array.add(to_json(trial)); });
  array.close();
}

void write_t4(const TrialSource& trials, const TextSink& out) {
  LastArray array("{\n  \"schema_version\": \"1.0.0\",\n  \"results\": [", out);
  trials([&](const Trial& trial) {
    if (trial.phase == Phase::search) array.add(t4_result(trial));
  });
  array.close();
}

// The header names every knob, so the rows wait in a spool. Each is its common cells as one text,
// and then a name and a cell for each of its knobs.
void write_csv(const TrialSource& trials, const TextSink& out) {
  std::map<std::string, std::string> knob_cells;
  Spool spool;
  trials([&](const Trial& trial) {
    const Json json = to_json(trial);
    std::vector<std::string> cells;
    for (const auto& [key, value] : json.items()) {
      if (key != "config") cells.push_back(csv_cell(value));
    }
    std::vector<std::string> row = {join(cells, ",")};
    for (const auto& [knob, value] : json["config"].items()) {
      knob_cells.try_emplace(knob);
      row.insert(row.end(), {knob, csv_cell(value)});
    }
    spool.add(row);
  });
  std::vector<std::string> header;
  const Json columns = to_json(Trial{.problem = {parse_workload("gemm m=1 n=1 k=1")}});
  for (const auto& column : columns.items()) {
    if (column.key() != "config") header.push_back(csv_cell(column.key()));
  }
  for (const auto& [knob, cell] : knob_cells) header.push_back(csv_cell("config." + knob));
  out(join(header, ",") + "\r\n");
  for (Spool::Offset offset = 0; offset < spool.end();) {
    std::vector<std::string> row = spool.read(offset);
    for (size_t i = 1; i < row.size(); i += 2) knob_cells[row[i]] = row[i + 1];
    for (auto& [knob, cell] : knob_cells) row[0] += "," + std::exchange(cell, "");
    out(row[0] + "\r\n");
  }
}

// The problems' trials come interleaved, and the widest cell sets a column's width, so the rows
// wait in a spool.
size_t write_tables(const TrialSource& trials, const TextSink& out) {
  struct Section {
    Table table{
        {">trial", ">job", "phase", "status", ">time", ">spread", ">error", "family", "config"}};
    std::vector<Spool::Offset> rows;
  };
  std::map<std::string, Section> sections;
  std::vector<std::string> titles;
  Spool spool;
  trials([&](const Trial& trial) {
    const auto& [workload, target, cache] = trial.problem;
    const auto [entry, is_new] = sections.try_emplace(
        fmt::format("{} on {}, {}", to_text(workload), target.name(), name(cache)));
    if (is_new) titles.push_back(entry->first);
    const std::vector<std::string> row = table_row(trial);
    entry->second.table.fit(std::span(row).first(row.size() - 1));
    entry->second.rows.push_back(spool.add(row));
  });
  for (const std::string& title : titles) {
    const auto& [table, rows] = sections.at(title);
    out(fmt::format("{}{}\n{}", title == titles[0] ? "" : "\n", title, table.text()));
    for (Spool::Offset offset : rows) {
      const std::vector<std::string> row = spool.read(offset);
      out(table.row_text(std::span(row).first(row.size() - 1), std::span(row).last(1)));
    }
  }
  return titles.size();
}

}  // namespace hone
