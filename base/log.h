// The daemons' log: one line an event on standard error, with the time in UTC.
#pragma once

#include <fmt/core.h>

#include <array>
#include <cstdio>
#include <ctime>
#include <utility>

namespace hone {

template <class... Args>
void log_line(fmt::format_string<Args...> format, Args&&... args) {
  const std::time_t now = std::time(nullptr);
  std::tm parts{};
  std::array<char, 32> stamp{};
  std::strftime(stamp.data(), stamp.size(), "%FT%TZ", gmtime_r(&now, &parts));
  std::fprintf(stderr, "%s %s\n", stamp.data(),
               fmt::format(format, std::forward<Args>(args)...).c_str());
}

}  // namespace hone
