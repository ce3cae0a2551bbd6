// How answers and jobs are shown, as JSON and as tables. The JSON keys are a public interface; see
// docs/cli.md.
#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "schema/job.h"
#include "schema/ranges.h"

namespace hone {

using Json = nlohmann::ordered_json;

inline Json text_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }
inline Json if_set(std::optional<double> figure) { return figure ? Json(*figure) : Json(); }

Json knob_json(const KnobValue& label);
Json to_json(const Config& config);
Json to_json(const SizeRanges& ranges);
Json to_json(const Answer& answer);
// It leaves out the results.
Json to_json(const JobStatus& status);

std::string json_text(const Json& json);

// Writes to standard output, which holds results and nothing else. Throws if it cannot be written.
void print(const std::string& text);
inline void print_json(const Json& json) { print(json_text(json)); }

// Writes to standard error.
void remark(const std::string& text);

// A row for each answer, with its config below it. `remarks`, if any, has one for each and goes
// in place of its note.
std::string answers_table(const std::vector<Answer>& answers,
                          const std::vector<std::string>& remarks = {});

// Effective GFLOP/s: Winograd is credited with the multiplications that it saves.
double gflops(const Workload& workload, double time_us);

}  // namespace hone
