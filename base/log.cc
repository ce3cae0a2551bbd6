#include "base/log.h"

#include <fmt/args.h>
#include <fmt/chrono.h>

#include <atomic>
#include <cstdio>
#include <nlohmann/json.hpp>

namespace hone {
namespace {

std::atomic<bool> as_json = false;

}  // namespace

void log_event(std::string_view event, std::string_view message,
               const std::vector<LogField>& fields) {
  const std::string time = fmt::format("{:%FT%TZ}", fmt::gmtime(std::time(nullptr)));
  nlohmann::ordered_json json = {{"time", time}, {"event", event}};
  fmt::dynamic_format_arg_store<fmt::format_context> arguments;
  for (const LogField& field : fields) {
    const std::string name(field.name);
    const auto add = [&](const auto& value) {
      arguments.push_back(fmt::arg(name.c_str(), value));
      json[name] = value;
    };
    std::visit(add, field.value);
  }
  std::string text = fmt::vformat(message, arguments);
  json["message"] = text;
  // Or a worker's name could pass for a line of its own.
  std::replace(text.begin(), text.end(), '\n', ' ');
  text = as_json ? json.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace)
                 : time + " " + text;
  std::fputs((text + "\n").c_str(), stderr);
}

void log_as_json() { as_json = true; }

bool logs_json() { return as_json; }

}  // namespace hone
