#include "client/output/progress.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdio>

#include "base/clock.h"
#include "base/files.h"
#include "client/output/table.h"

namespace hone {
namespace {

constexpr size_t kBarWidth = 20;
constexpr double kLineSeconds = 5;

std::string bar_text(double progress) {
  const double share = std::clamp(progress, 0.0, 1.0);
  const std::string filled(static_cast<size_t>(share * kBarWidth), '#');
  return fmt::format("[{:-<{}}] {:3.0f}%", filled, kBarWidth, 100 * share);
}

}  // namespace

ProgressBar::ProgressBar()
    : live_(isatty(STDERR_FILENO) != 0 && environment_variable("TERM") != "dumb") {}

void ProgressBar::show(const JobStatus& status) { show_line(progress_line(status)); }

void ProgressBar::show(double progress, const std::string& state) {
  show_line(fmt::format("{}  {}", bar_text(progress), state));
}

void ProgressBar::show_line(const std::string& line) {
  if (live_) {
    winsize size{};
    const bool known = ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 1;
    std::fprintf(stderr, "\r%s\x1b[K", line.substr(0, known ? size.ws_col - 1 : 79).c_str());
  } else if (steady_seconds() >= next_line_) {
    std::fprintf(stderr, "%s\n", line.c_str());
    next_line_ = steady_seconds() + kLineSeconds;
  }
}

void ProgressBar::clear() const {
  if (live_) std::fputs("\r\x1b[K", stderr);
}

std::string progress_line(const JobStatus& status) {
  return fmt::format("{}  {} trials  ETA {}  {}", bar_text(status.progress), status.record.trials(),
                     status.seconds_left < 0 ? "-:--" : clock_text(status.seconds_left),
                     status.record.message);
}

}  // namespace hone
