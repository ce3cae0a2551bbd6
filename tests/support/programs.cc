#include "tests/support/programs.h"

#include <unistd.h>

#include <csignal>

namespace hone::test {
namespace {

constexpr size_t kMostOutput = 1 << 22;

Arguments resolved(Arguments arguments) {
  if (arguments[0].find('/') == std::string::npos) arguments[0] = own_program(arguments[0]);
  return arguments;
}

}  // namespace

Json Result::json() const {
  EXPECT_EQ(status, 0) << err;
  return Json::parse(out);
}

Running::Running(Arguments arguments, const Path& folder)
    : out_(memory_file()),
      err_(memory_file()),
      process_({.arguments = resolved(std::move(arguments)),
                .descriptors = {{1, out_.get()}, {2, err_.get()}},
                .folder = folder}) {}

std::string Running::err() const { return contents(err_, kMostOutput); }

Result Running::finish() {
  const std::optional<Exit> exit = process_.wait(400);
  if (!exit) fail("a program did not end; it said: {}", err());
  return {exit->signal != 0 ? 128 + exit->signal : exit->status, contents(out_, kMostOutput),
          err()};
}

std::unique_ptr<Running> ProgramTest::start(const Arguments& arguments) const {
  return std::make_unique<Running>(arguments, folder_.path());
}

Result ProgramTest::hone(Arguments arguments) const {
  arguments.insert(arguments.begin(), "hone");
  return run(arguments);
}

std::string ProgramTest::succeed(Arguments arguments) const {
  arguments[0] = find_program(arguments[0]).value();
  const Result result = run(arguments);
  EXPECT_EQ(result.status, 0) << result.out << result.err;
  return result.out;
}

std::map<int, std::string> ProgramTest::processes() const {
  const std::string mark = "HONE_TEST_MARK=" + folder_.path().string();
  std::map<int, std::string> found;
  for (const auto& item : std::filesystem::directory_iterator("/proc")) {
    const Path& entry = item.path();
    const std::optional<int64_t> id = parse_integer(entry.filename().string());
    if (!id || *id == getpid()) continue;
    if (read_if_present(entry / "environ").value_or("").find(mark) == std::string::npos) continue;
    found[static_cast<int>(*id)] =
        join(split(read_if_present(entry / "cmdline").value_or(""), '\0'), " ");
  }
  return found;
}

void ProgramTest::TearDown() {
  for (const auto& [id, command] : processes()) {
    ADD_FAILURE() << "left behind: " << command;
    kill(id, SIGKILL);
  }
}

}  // namespace hone::test
