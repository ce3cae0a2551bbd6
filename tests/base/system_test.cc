#include <csignal>

#include "base/process.h"
#include "tests/support/support.h"

namespace hone::test {
namespace {

TEST(Process, ReportsStatusOutputAndEnvironment) {
  const Finished finished =
      run_command({.arguments = {"/bin/sh", "-c", "echo $GREETING; echo two >&2; exit 3"},
                   .environment = {{"GREETING", "one"}}})
          .value();
  EXPECT_EQ(finished.exit.describe(), "exited with status 3");
  EXPECT_EQ(finished.output, "one\ntwo\n");
}

TEST(Process, GivingUpEndsTheChildsOwnChildrenToo) {
  const ScratchFolder folder;
  const Path note = folder.path() / "pid";
  const auto unwritten = [&] { return !read_if_present(note).value_or("").ends_with('\n'); };
  EXPECT_FALSE(run_command(
      {.arguments = {"/bin/sh", "-c", "sleep 100 & echo $! > pid; wait"}, .folder = folder.path()},
      unwritten));
  EXPECT_FALSE(std::filesystem::exists(Path("/proc") / trim(read_file(note, 100))));
}

TEST(Process, AMissingProgramIsNamed) {
  EXPECT_THAT(error_of([] { run_command({.arguments = {"/no/such/program"}}); }, ErrorKind::failed),
              HasSubstr("/no/such/program"));
}

TEST(Files, WritingGoesThroughALinkAndReadingHasALimit) {
  const ScratchFolder folder;
  write_file(folder.path() / "new/real", "old");
  std::filesystem::create_symlink("new/real", folder.path() / "link");
  write_file(folder.path() / "link", "12345");
  EXPECT_EQ(read_file(folder.path() / "new/real", 5), "12345");
  EXPECT_THAT(error_of([&] { read_file(folder.path() / "link", 4); }),
              HasSubstr("limit of 4 bytes"));
}

// Stored Program ids depend on it.
TEST(Text, TheDigestIsXxh128) { EXPECT_EQ(digest(""), "99aa06d3014798d86001c324468d497f"); }

}  // namespace
}  // namespace hone::test
