#include "tests/support/support.h"

#include <cstdlib>

#include "base/clock.h"

namespace hone::test {

std::string error_of(const std::function<void()>& action, ErrorKind kind) {
  try {
    action();
  } catch (const Error& error) {
    EXPECT_EQ(error.kind(), kind) << error.what();
    return error.what();
  }
  ADD_FAILURE() << "no Error was thrown";
  return "";
}

void skip_for_lack(const std::string& reason) {
  if (environment_variable("HONE_TEST_REQUIRE_TOOLS")) FAIL() << reason;
  GTEST_SKIP() << reason;
}

Target made_up_target(int threads) {
  return {
      .model = "Test Chip", .core = "big", .isa = "avx2", .threads = threads, .l2_bytes = 1 << 20};
}

ScopedVariable::ScopedVariable(const char* name, const std::string& value)
    : name_(name), before_(environment_variable(name)) {
  setenv(name, value.c_str(), 1);
}

ScopedVariable::~ScopedVariable() {
  if (before_) {
    setenv(name_, before_->c_str(), 1);
  } else {
    unsetenv(name_);
  }
}

bool eventually(const std::function<bool()>& condition) {
  for (const double deadline = steady_seconds() + 120; steady_seconds() < deadline;
       sleep_seconds(0.05)) {
    if (condition()) return true;
  }
  return false;
}

}  // namespace hone::test
