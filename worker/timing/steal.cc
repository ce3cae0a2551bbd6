#include "worker/timing/steal.h"

#include "base/files.h"
#include "base/text.h"

namespace hone {

ProcessorTime ProcessorTime::now() { return parse(read_if_present("/proc/stat").value_or("")); }

ProcessorTime ProcessorTime::parse(std::string_view statistics) {
  enum Column { user = 1, nice = 2, system = 3, steal = 8 };
  std::vector<std::string> words = split_words(statistics.substr(0, statistics.find('\n')));
  words.resize(steal + 1);
  const auto ticks = [&](Column column) { return parse_integer(words[column]).value_or(0); };
  return {ticks(user) + ticks(nice) + ticks(system), ticks(steal)};
}

bool ProcessorTime::was_starved_since(const ProcessorTime& earlier) const {
  constexpr int64_t kLeastTicks = 3;  // Fewer may be the counter's rounding.
  const int64_t lost = stolen - earlier.stolen;
  return lost >= kLeastTicks && 4 * lost > worked - earlier.worked + lost;
}

}  // namespace hone
