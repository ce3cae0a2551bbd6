// Times, as people write and read them.
#pragma once

#include <cstdint>
#include <string>

namespace hone {

// "90", "90s", "500ms", "5m", "1.5h" or "30d" as seconds. `flag` is for the error.
double parse_duration(const std::string& text, const std::string& flag = "--time");

// "2.54 us", "298 us", "10.6 ms", "1.20 s".
std::string time_text(double microseconds);

// "4:05", "1:02:03".
std::string clock_text(double seconds);

// "2026-01-31 14:05:00", in the local time zone.
std::string local_time(int64_t unix_ms);

}  // namespace hone
