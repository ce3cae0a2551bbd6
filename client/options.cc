#include "client/options.h"

#include <charconv>
#include <cmath>

namespace hone {

std::vector<TargetChoice> Options::choices() const {
  std::vector<TargetChoice> all;
  for (const std::string& target : targets.empty() ? std::vector<std::string>{"cpu"} : targets) {
    all.push_back({printable(target, 200), printable(isa), threads});
  }
  return all;
}

double parse_duration(const std::string& text) {
  const std::map<std::string, double> units = {{"", 1},   {"ms", 1e-3}, {"s", 1},
                                               {"m", 60}, {"min", 60},  {"h", 3600}};
  double amount = 0;
  const char* end = text.data() + text.size();
  const auto [rest, error] = std::from_chars(text.data(), end, amount);
  const auto unit = units.find(std::string(rest, end));
  if (error != std::errc() || unit == units.end() || !std::isfinite(amount) || amount <= 0) {
    reject("--time {} is not a positive duration such as 90s, 5m or 1h", printable(text));
  }
  return amount * unit->second;
}

}  // namespace hone
