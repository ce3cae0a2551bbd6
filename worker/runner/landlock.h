// What Hone uses of Landlock's interface, which Linux never changes. The headers of a system older
// than Linux 5.19 lack some or all of it, and a worker built there may run on a newer one.
#pragma once

#include <cstdint>

namespace hone::landlock {

// The system calls have these numbers on x86-64 and on Arm alike.
constexpr long kCreateRuleset = 444;
constexpr long kAddRule = 445;
constexpr long kRestrictSelf = 446;

// With this flag, kCreateRuleset gives the interface's version.
constexpr uint32_t kAskForVersion = 1;
constexpr int kRulePathBeneath = 1;

constexpr uint64_t kWriteFile = 1 << 1;
constexpr uint64_t kReadFile = 1 << 2;
constexpr uint64_t kRefer = 1 << 13;

struct Ruleset {
  uint64_t handled_access;
};

struct [[gnu::packed]] PathBeneath {
  uint64_t allowed_access;
  int32_t parent_fd;
};

}  // namespace hone::landlock
