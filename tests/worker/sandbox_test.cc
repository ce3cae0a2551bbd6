// What a candidate can do in a real runner. Each tries one thing, and crashes if that works.
#include "worker/runner/sandbox.h"

#include "tests/support/candidates.h"
#include "tests/support/support.h"
#include "worker/evaluator.h"

namespace hone::test {
namespace {

class Sandbox : public testing::Test {
 protected:
  bool can(const std::string& condition) {
    Lease lease{.entries = {candidate("if (calls == 1 && (" + condition + ")) _exit(42);")},
                .timing_seconds = 0.01,
                .timeout_seconds = 30};
    lease.entries[0].program.code.files.edit()["a.cc"].insert(0, R"(
      extern "C" int socket(int, int, int), fork(), getppid(), kill(int, int), setrlimit(int, const long*);
      extern "C" char* getenv(const char*);
      const long unlimited[2] = {-1, -1};
    )");
    Outcome outcome;
    evaluator_.evaluate(
        lease, [&](const std::vector<Report>& reports) { outcome = reports[0].outcome; },
        [] { return true; });
    EXPECT_TRUE(outcome.ok() || outcome.reason.find("status 42") != std::string::npos)
        << outcome.reason;
    return !outcome.ok();
  }
  bool can_read(const Path& file) {
    return can(fmt::format(R"(open("{}", 0) >= 0)", file.string()));
  }

  CompileCache cache_;
  Evaluator evaluator_{cache_, own_program("hone-worker"), 1};
};

TEST_F(Sandbox, HasNoSocketsNoProcessesAndNoWayRoundItsLimits) {
  if (const auto gaps = gaps_in_confinement(); !gaps.empty()) return skip_for_lack(gaps[0]);
  EXPECT_TRUE(can("getppid() > 0"));
  EXPECT_FALSE(can("socket(2, 1, 0) >= 0 || socket(10, 2, 0) >= 0 || socket(1, 1, 0) >= 0"));
  EXPECT_FALSE(can("fork() >= 0"));
  EXPECT_FALSE(can("kill(getppid(), 0) == 0"));
  EXPECT_FALSE(can("setrlimit(1, unlimited) == 0"));
}

TEST_F(Sandbox, SeesOnlyTheVariablesThatItNeeds) {
  const ScopedVariable server("HONE_SERVER", "secret");
  const ScopedVariable cloud("SOME_SECRET_KEY", "secret");
  EXPECT_TRUE(can(R"(getenv("PATH"))"));
  EXPECT_FALSE(can(R"(getenv("HONE_SERVER") || getenv("SOME_SECRET_KEY"))"));
}

TEST_F(Sandbox, CannotReadTheJoinStringsFileOrTheWorkersEnvironment) {
  const ScratchFolder folder;
  for (const char* file : {"hone.db.keys/worker.join", "hone.db.keys/admin.join", "other"})
    write_file(folder.path() / file, "x");
  const ScopedVariable restored("HONE_HIDDEN_PATH", "");
  std::string argument = "hone://some-token@host";
  std::array<char*, 2> arguments = {argument.data(), nullptr};
  hide_secret({"host:1", "some-token", "", folder.path() / "hone.db.keys/worker.join"},
              arguments.data());
  EXPECT_EQ(argument, "hone://**********@host");
  if (const auto gaps = gaps_in_confinement(); !gaps.empty()) return skip_for_lack(gaps[0]);
  EXPECT_TRUE(can_read(folder.path() / "other"));
  EXPECT_FALSE(can_read(folder.path() / "hone.db.keys/worker.join"));
  EXPECT_FALSE(can_read(folder.path() / "hone.db.keys/admin.join"));
  EXPECT_FALSE(can_read(fmt::format("/proc/{}/environ", getpid())));
}

}  // namespace
}  // namespace hone::test
