#include "base/times.h"

#include <array>
#include <charconv>
#include <cmath>
#include <ctime>
#include <map>

#include "base/error.h"
#include "base/text.h"

namespace hone {

double parse_duration(const std::string& text, const std::string& flag) {
  const std::map<std::string, double> units = {{"", 1},     {"ms", 1e-3}, {"s", 1},    {"m", 60},
                                               {"min", 60}, {"h", 3600},  {"d", 86400}};
  double amount = 0;
  const char* end = text.data() + text.size();
  const auto [rest, error] = std::from_chars(text.data(), end, amount);
  const auto unit = units.find(std::string(rest, end));
  if (error != std::errc() || unit == units.end() || !std::isfinite(amount) || amount <= 0 ||
      amount * unit->second > 1e10) {
    reject("{} {} is not a positive duration such as 90s, 5m or 1h", flag, printable(text));
  }
  return amount * unit->second;
}

std::string time_text(double microseconds) {
  const int step = microseconds < 999.5 ? 0 : microseconds < 999'500 ? 1 : 2;
  const double value = microseconds / std::pow(1000, step);
  const int decimals = value < 9.995 ? 2 : value < 99.95 ? 1 : 0;
  return fmt::format("{:.{}f} {}", value, decimals, step == 0 ? "us" : step == 1 ? "ms" : "s");
}

std::string clock_text(double seconds) {
  const long whole = std::lround(seconds);
  if (whole < 3600) return fmt::format("{}:{:02}", whole / 60, whole % 60);
  return fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

std::string local_time(int64_t unix_ms) {
  const std::time_t seconds = unix_ms / 1000;
  std::tm parts{};
  std::array<char, 32> text{};
  std::strftime(text.data(), text.size(), "%F %T", localtime_r(&seconds, &parts));
  return text.data();
}

}  // namespace hone
