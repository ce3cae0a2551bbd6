// Running Hone's programs as a user would, each test in a folder of its own.
#pragma once

#include <memory>
#include <nlohmann/json.hpp>

#include "base/process.h"
#include "tests/support/support.h"

namespace hone::test {

using Json = nlohmann::json;
using Arguments = std::vector<std::string>;

struct Result {
  int status = 0;
  std::string out;
  std::string err;

  // Fails the test unless the status is 0.
  Json json() const;
};

// One of build/bin's programs, or any other by its path.
class Running {
 public:
  Running(Arguments arguments, const Path& folder);

  void send(int signal) const { process_.send(signal); }
  pid_t id() const { return process_.id(); }
  std::string err() const;
  Result finish();

 private:
  Descriptor out_;
  Descriptor err_;
  Process process_;
};

class ProgramTest : public testing::Test {
 protected:
  Path path(const std::string& name) const { return folder_.path() / name; }
  std::unique_ptr<Running> start(const Arguments& arguments) const;
  Result run(const Arguments& arguments) const { return start(arguments)->finish(); }
  Result hone(Arguments arguments) const;
  // Runs a program on PATH, and fails the test unless its status is 0.
  std::string succeed(Arguments arguments) const;

  // The live processes that this test started, directly or not, as their command lines by their
  // ids.
  std::map<int, std::string> processes() const;
  // Fails the test if any is left.
  void TearDown() override;

 private:
  ScratchFolder folder_;
  ScopedVariable mark_{"HONE_TEST_MARK", folder_.path()};  // Which every descendant inherits.
  ScopedVariable temporary_{"TMPDIR", folder_.path()};     // For what a killed program leaves.
};

}  // namespace hone::test
