// What tests of every layer share.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <functional>
#include <string>

#include "base/files.h"
#include "schema/target.h"
#include "schema/workload_text.h"

namespace hone::test {

using testing::ElementsAre;
using testing::HasSubstr;

// The message of the Error of this kind that `action` throws. Fails the test if it throws none.
std::string error_of(const std::function<void()>& action, ErrorKind kind = ErrorKind::bad_input);

// Gives the absolute path of a file in the repository.
std::string source_path(const std::string& relative);

// Skips the test for lack of something that `scripts/test` sets up, or fails it if
// HONE_TEST_REQUIRE_TOOLS is set. The caller then returns.
void skip_for_lack(const std::string& reason);

// The target is not this machine, so that results do not depend on it.
Target made_up_target(int threads = 2);

// Sets an environment variable while it lives.
class ScopedVariable {
 public:
  ScopedVariable(const char* name, const std::string& value);
  ScopedVariable(const ScopedVariable&) = delete;
  ScopedVariable& operator=(const ScopedVariable&) = delete;
  ~ScopedVariable();

 private:
  const char* name_;
  std::optional<std::string> before_;
};

// Polls for up to two minutes, which only a hang reaches.
bool eventually(const std::function<bool()>& condition);

}  // namespace hone::test
