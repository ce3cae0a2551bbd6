// The daemons' log: one line an event on standard error, with the time in UTC.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace hone {

struct LogField {
  std::string_view name;
  std::variant<int64_t, double, std::string> value;
};

// Each "{name}" in `message` stands for that field.
void log_event(std::string_view event, std::string_view message,
               const std::vector<LogField>& fields = {});

// From now on a line is a JSON object of `time`, `event`, `message` and the fields.
void log_as_json();
bool logs_json();

}  // namespace hone
