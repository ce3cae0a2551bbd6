#include "client/trial_formats.h"

#include <fmt/chrono.h>

#include <set>

#include "schema/workload_text.h"

namespace hone {
namespace {

// In the order of Status.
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
          {"worker", trial.witness.worker},
          {"token", text_or_null(trial.witness.token)},
          {"builder", text_or_null(trial.witness.builder)},
          {"toolchain", trial.toolchain},
          {"created_ms", trial.created_ms}};
}

Json to_t4(const std::vector<Trial>& trials) {
  Json results = Json::array();
  for (const Trial& trial : trials) {
    if (trial.phase == Phase::search) results.push_back(t4_result(trial));
  }
  return {{"schema_version", "1.0.0"}, {"results", results}};
}

std::string to_csv(const std::vector<Trial>& trials) {
  std::set<std::string> knobs;
  for (const Trial& trial : trials) {
    for (const auto& [knob, value] : trial.candidate.config) knobs.insert(knob);
  }
  const auto row_of = [&](const Trial& trial) {
    Json row = to_json(trial);
    const Json config = row["config"];
    row.erase("config");
    for (const std::string& knob : knobs) row["config." + knob] = config.value(knob, Json());
    return row;
  };
  std::vector<std::string> cells;
  const Json columns = row_of({.problem = {{Gemm{}}}});
  for (const auto& column : columns.items()) cells.push_back(csv_cell(column.key()));
  std::string text = join(cells, ",") + "\r\n";
  for (const Trial& trial : trials) {
    std::ranges::transform(row_of(trial), cells.begin(), csv_cell);
    text += join(cells, ",") + "\r\n";
  }
  return text;
}

}  // namespace hone
