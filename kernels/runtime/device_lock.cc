#include "kernels/runtime/device_lock.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bitset>
#include <cerrno>
#include <condition_variable>
#include <cstring>
#include <mutex>
#include <thread>

#include "base/clock.h"
#include "base/log.h"
#include "base/resources.h"
#include "base/text.h"
#include "kernels/runtime/discovery.h"

namespace hone {
namespace {

constexpr auto kHeartbeat = std::chrono::milliseconds(500);
// A process is taken for stopped after so long without a heartbeat.
constexpr int64_t kStoppedMilliseconds = 3000;
constexpr double kQuietSeconds = 2;
constexpr size_t kMostProcessors = 1024;
constexpr int64_t kMostSlots = 4096;
constexpr int64_t kFirstSlotLock = int64_t{1} << 32;  // Each slot is locked by one byte from here.

// One slot of the file. Every user can write there, so nothing in it is trusted beyond waiting.
struct Claim {
  int64_t heartbeat_ms = 0;
  uint64_t ticket = 0;  // It is 0 while the taker is choosing one.
  uint64_t team = 0;    // It is 0 for a process that has joined none.
  uint64_t gpu = 0;
  std::bitset<kMostProcessors> processors;
  int32_t process = 0;
  uint32_t user = 0;
  uint32_t is_timing = 0;
  uint32_t is_holding = 0;
  std::array<char, 32> command{};

  bool excludes(const Claim& other) const {
    return (is_timing != 0 || other.is_timing != 0) &&
           ((gpu != 0 && gpu == other.gpu) || (processors & other.processors).any());
  }
  bool is_teammate(const Claim& other) const {
    return team == other.team && (team != 0 || process == other.process);
  }
  std::string describe() const {
    return fmt::format("{}, which process {} ({}, user {}) {}", gpu != 0 ? "the GPU" : "the cores",
                       process,
                       printable({command.data(), strnlen(command.data(), command.size())}), user,
                       is_holding != 0 ? "holds" : "gets first");
  }
};
constexpr int64_t kSlotBytes = 256;  // So that no claim lies across two pages.
static_assert(sizeof(Claim) <= kSlotBytes && offsetof(Claim, heartbeat_ms) == 0);

std::atomic<uint64_t> own_team = 0;

// The result is never 0.
uint64_t number_for(const std::string& name) {
  return std::stoull(digest(name).substr(0, 16), nullptr, 16) | 1;
}

// The program and its subcommand. Other arguments may hold secrets.
std::string own_command() {
  const std::vector<std::string> words =
      split(read_if_present("/proc/self/cmdline").value_or(""), '\0');
  const auto is_letter = [](char letter) { return letter >= 'a' && letter <= 'z'; };
  const bool has_verb =
      words.size() > 1 && !words[1].empty() && std::ranges::all_of(words[1], is_letter);
  return program_invocation_short_name + (has_verb ? " " + words[1] : "");
}

Descriptor open_for_all_users(const Path& path) {
  constexpr int kFlags = O_RDWR | O_CLOEXEC | O_NOFOLLOW;
  // In /tmp, O_CREAT fails on another user's file even when its mode would let us in.
  Descriptor file(open(path.c_str(), kFlags | O_CREAT | O_EXCL, 0666));
  if (file) {
    fchmod(file.get(), 0666);
  } else if (errno == EEXIST) {
    file = Descriptor(open(path.c_str(), kFlags));
  }
  struct stat status = {};
  if (!file || fstat(file.get(), &status) != 0) fail_errno("cannot open " + path.string());
  if (!S_ISREG(status.st_mode) || status.st_nlink > 1)
    fail("{} is not a plain file with one name; remove it", path.string());
  return file;
}

struct flock lock_of(int64_t slot) {
  struct flock range = {};
  range.l_type = F_WRLCK;
  range.l_whence = SEEK_SET;
  range.l_start = kFirstSlotLock + slot;
  range.l_len = 1;
  return range;
}

}  // namespace

// A place in the queue, which is kept until destruction.
class DeviceLock::Place {
 public:
  Place(const Path& path, const Claim& claim)
      : path_(path), file_(open_for_all_users(path)), claim_(claim) {
    for (;; ++slot_) {
      struct flock range = lock_of(slot_);
      if (fcntl(file_.get(), F_OFD_SETLK, &range) == 0) break;
      if ((errno != EAGAIN && errno != EACCES) || slot_ + 1 == kMostSlots)
        fail_errno("cannot lock " + path.string());
    }
    publish();
    uint64_t last = 0;
    for (const auto& [slot, rival] : rivals()) last = std::max(last, rival.ticket);
    claim_.ticket = last + 1;
    publish();
    heart_ = std::jthread([this](const std::stop_token& stop) { beat(stop); });
  }

  // The claim that this one has to wait for, a holder's if there is one. A taker that was passed
  // while it was stopped has an earlier ticket than the holder, and still waits for it.
  std::optional<Claim> ahead() const {
    std::optional<Claim> found;
    for (const auto& [slot, rival] : rivals()) {
      if (std::abs(static_cast<double>(unix_milliseconds()) -
                   static_cast<double>(rival.heartbeat_ms)) > kStoppedMilliseconds)
        continue;
      if (rival.is_holding != 0) return rival;
      if (std::pair(rival.ticket, slot) < std::pair(claim_.ticket, slot_)) found = rival;
    }
    return found;
  }

  void hold() {
    claim_.is_holding = 1;
    publish();
  }

 private:
  void publish() {
    claim_.heartbeat_ms = unix_milliseconds();
    if (pwrite(file_.get(), &claim_, sizeof claim_, slot_ * kSlotBytes) != sizeof claim_)
      fail_errno("cannot write " + path_.string());
  }

  void beat(const std::stop_token& stop) const {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any pause;
    while (!pause.wait_for(lock, stop, kHeartbeat, [&] { return stop.stop_requested(); })) {
      const int64_t now = unix_milliseconds();
      if (pwrite(file_.get(), &now, sizeof now, slot_ * kSlotBytes) < 0) return;
    }
  }

  // The living processes' claims that exclude this one, with their slots.
  std::vector<std::pair<int64_t, Claim>> rivals() const {
    std::vector<std::pair<int64_t, Claim>> found;
    Claim claim;
    for (int64_t slot = 0; slot < kMostSlots && pread(file_.get(), &claim, sizeof claim,
                                                      slot * kSlotBytes) == sizeof claim;
         ++slot) {
      struct flock range = lock_of(slot);
      if (slot != slot_ && claim.excludes(claim_) && fcntl(file_.get(), F_OFD_GETLK, &range) == 0 &&
          range.l_type != F_UNLCK)
        found.emplace_back(slot, claim);
    }
    return found;
  }

  Path path_;
  Descriptor file_;
  int64_t slot_ = 0;
  Claim claim_;
  std::jthread heart_;
};

DeviceLock::DeviceLock(Path file) : file_(std::move(file)), processors_(usable_processors()) {}
DeviceLock::DeviceLock(DeviceLock&&) noexcept = default;
DeviceLock::~DeviceLock() = default;

DeviceLock DeviceLock::for_device(const Device& device) {
  DeviceLock lock;
  lock.gpu_ = device.address;
  return lock;
}

void DeviceLock::join_team(const std::string& name) { own_team = number_for(name); }

void DeviceLock::release() { place_.reset(); }

bool DeviceLock::acquire(Use use, const KeepWaiting& keep_waiting, const WaitObserver& observer) {
  static const std::string command = own_command();
  Claim claim{.team = own_team,
              .process = getpid(),
              .user = geteuid(),
              .is_timing = use == Use::timing ? 1U : 0U};
  command.copy(claim.command.data(), claim.command.size());
  if (!gpu_.empty()) {
    claim.gpu = number_for(gpu_);
  } else if (is_board()) {
    claim.processors.set();
  } else {
    for (const int processor : processors_) claim.processors.set(processor % kMostProcessors);
  }
  release();
  auto place = std::make_unique<Place>(file_, claim);
  const double start = steady_seconds();
  double counted = start;
  while (const std::optional<Claim> ahead = place->ahead()) {
    if (!keep_waiting()) return false;
    sleep_seconds(0.01);
    const double before = std::exchange(counted, steady_seconds());
    if (observer && !ahead->is_teammate(claim)) observer(ahead->describe(), counted - before);
    if (before < start + kQuietSeconds && counted >= start + kQuietSeconds)
      log_event("device_busy", "waiting for {device}", {{"device", ahead->describe()}});
  }
  place->hold();
  place_ = std::move(place);
  return true;
}

}  // namespace hone
