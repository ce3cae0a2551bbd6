#include "kernels/device_lock.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>
#include <cmath>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "kernels/cpu/host.h"

namespace hone {
namespace {

constexpr int64_t kTurnstile = 1 << 20;
constexpr int kWholeChip = 0;
constexpr int kFirstGpu = 2 * kTurnstile;
constexpr double kQuietSeconds = 20;

Descriptor open_for_all_users(const Path& path) {
  constexpr int kFlags = O_RDWR | O_CLOEXEC | O_NOFOLLOW;
  // In /tmp, O_CREAT fails on another user's file even when its mode would let us in.
  Descriptor file(open(path.c_str(), kFlags | O_CREAT | O_EXCL, 0666));
  if (file) {
    fchmod(file.get(), 0666);
  } else if (errno == EEXIST) {
    file = Descriptor(open(path.c_str(), kFlags));
  }
  if (!file) fail_errno("cannot open " + path.string());
  return file;
}

}  // namespace

DeviceLock::DeviceLock(const Path& file)
    : file_(open_for_all_users(file)), processors_(cpu::usable_processors()) {
  static const bool is_board = cpu::host_chip().is_board;
  if (is_board) processors_.assign(1, kWholeChip);
}

DeviceLock DeviceLock::for_device(const Device& device) {
  DeviceLock lock;
  if (device.address.empty()) return lock;
  lock.processors_ = {kFirstGpu + std::stoi(digest(device.address).substr(0, 5), nullptr, 16)};
  return lock;
}

bool DeviceLock::acquire(Use use, const KeepWaiting& keep_waiting) {
  return lock_all(kTurnstile, F_WRLCK, keep_waiting) &&
         lock_all(0, use == Use::timing ? F_WRLCK : F_RDLCK, keep_waiting) &&
         lock_all(kTurnstile, F_UNLCK, keep_waiting);
}

// In ascending order, so that two takers cannot each hold what the other waits for.
bool DeviceLock::lock_all(int64_t offset, short type, const KeepWaiting& keep_waiting) const {
  double patience = steady_seconds() + kQuietSeconds;
  for (const int processor : processors_) {
    struct flock range = {};
    range.l_type = type;
    range.l_whence = SEEK_SET;
    range.l_start = offset + processor;
    range.l_len = 1;
    while (fcntl(file_.get(), F_OFD_SETLK, &range) != 0) {
      if (errno != EAGAIN && errno != EACCES) fail_errno("cannot lock the cores");
      if (!keep_waiting()) return false;
      if (steady_seconds() > patience) {
        log_event("device_busy", "waiting for {device}, which another Hone process holds",
                  {{"device",
                    processor < kFirstGpu ? fmt::format("processor {}", processor) : "the GPU"}});
        patience = HUGE_VAL;
      }
      sleep_seconds(0.01);
    }
  }
  return true;
}

}  // namespace hone
