#include "worker/timing/sensors.h"

#include <algorithm>

namespace hone {
namespace {

// A fan cools too, but slows nothing.
bool slows_a_clock(const std::string& type) {
  return std::ranges::any_of(std::array{"cpufreq", "devfreq", "idle", "powerclamp", "Processor"},
                             [&](const char* word) { return type.find(word) != type.npos; });
}

bool is_gpu(const Path& device) {
  const std::string name = device.filename();
  return name.find("gpu") != name.npos || name.find("mali") != name.npos;
}

}  // namespace

Sensors::Sensors(const Path& root, std::vector<int> processors, bool of_gpu)
    : zones_(entries_of(root / "sys/class/thermal", "thermal_zone")), of_gpu_(of_gpu) {
  for (const Path& cooler : entries_of(root / "sys/class/thermal", "cooling_device")) {
    if (slows_a_clock(word_in(cooler / "type"))) coolers_.push_back(cooler / "cur_state");
  }
  // A Raspberry Pi's firmware throttles behind the kernel's back.
  for (const Path& bus : entries_of(root / "sys/devices/platform", "soc")) {
    for (const Path& part : entries_of(bus, "soc")) {
      if (read_if_present(part / "get_throttled")) firmware_.push_back(part / "get_throttled");
    }
  }
  if (of_gpu) {
    clocks_ = entries_of(root / "sys/class/devfreq");
    std::erase_if(clocks_, std::not_fn(is_gpu));
    processors.clear();
  }
  for (const int processor : processors)
    clocks_.push_back(root / fmt::format("sys/devices/system/cpu/cpu{}/cpufreq", processor));
  for (const Path& clock : clocks_) {
    const Path limit = clock / (of_gpu ? "max_freq" : "scaling_max_freq");
    if (const auto ceiling = number_in(limit)) ceilings_[limit] = *ceiling;
  }
}

bool Sensors::is_throttled() {
  // Its higher bits only remember.
  constexpr unsigned long kHeldDownNow = 0xf;
  bool throttled =
      std::ranges::any_of(coolers_, [](const Path& state) { return number_in(state) > 0; }) ||
      std::ranges::any_of(firmware_, [](const Path& flags) {
        return (std::strtoul(word_in(flags).c_str(), nullptr, 16) & kHeldDownNow) != 0;
      });
  for (auto& [limit, ceiling] : ceilings_) {
    const int64_t now = number_in(limit).value_or(ceiling);
    ceiling = std::max(ceiling, now);
    throttled |= now < ceiling;
  }
  return throttled;
}

Conditions Sensors::conditions() const {
  Conditions conditions;
  for (const Path& zone : zones_) {
    const std::optional<int64_t> thousandths = number_in(zone / "temp");
    if (!thousandths) continue;
    const double degrees = static_cast<double>(*thousandths) / 1e3;
    conditions.temperature_c = std::max(conditions.temperature_c.value_or(degrees), degrees);
  }
  // The fastest counts, since a core that the kernel left idle says nothing of it.
  for (const Path& clock : clocks_) {
    const auto rate = number_in(clock / (of_gpu_ ? "cur_freq" : "scaling_cur_freq"));
    const double mhz = static_cast<double>(rate.value_or(0)) / (of_gpu_ ? 1e6 : 1e3);
    if (mhz <= conditions.frequency_mhz.value_or(0)) continue;
    conditions.frequency_mhz = mhz;
    conditions.governor = word_in(clock / (of_gpu_ ? "governor" : "scaling_governor"));
  }
  return conditions;
}

}  // namespace hone
