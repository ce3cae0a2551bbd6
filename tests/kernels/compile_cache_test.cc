#include "kernels/compile/compile_cache.h"

#include <unistd.h>

#include <algorithm>
#include <future>

#include "tests/support/support.h"

namespace hone::test {
namespace {

namespace fs = std::filesystem;

class CompileCacheTest : public testing::Test {
 protected:
  CompileCache cache(int64_t limit = 1 << 30) const { return {folder_.path(), limit}; }
  static Program code(int64_t number) {
    return {.code = {"a.cc",
                     {{"a.cc", "#include \"constants.h\"\nlong number = NUMBER;"}},
                     {{"NUMBER", number}}}};
  }
  int64_t entries() const {
    return std::ranges::count(entries_of(folder_.path() / "kernels"), ".bin", &Path::extension);
  }
  // The default cache, whose folder is checked.
  std::optional<Library> build_in(const Path& folder, const KeepWaiting& keep_waiting = {}) const {
    const ScopedVariable variable("HONE_CACHE_DIR", folder);
    return CompileCache().build(code(1), keep_waiting);
  }
  // What building throws with this shell command in place of the compiler.
  std::string blame_for(const std::string& command) const {
    const Path compiler = folder_.path() / "compiler";
    write_file(compiler, "#!/bin/sh\ncase $* in *--version*) exit;; esac\n" + command + "\n");
    fs::permissions(compiler, fs::perms::owner_all);
    const ScopedVariable variable("HONE_CXX", compiler);
    try {
      cache().build(code(1));
    } catch (const CompileError&) {
      return "code";
    } catch (const Error&) {
      return "machine";
    }
    return "nothing";
  }

  ScratchFolder folder_;
};

TEST_F(CompileCacheTest, BuildsEachCodeOnce) {
  const Path first = cache().build(code(1))->path;
  const auto never_wait = [] { return false; };
  EXPECT_EQ(cache().build(code(1), never_wait).value().path, first);
  EXPECT_FALSE(cache().build(code(2), never_wait));
  EXPECT_EQ(entries(), 1);
}

TEST_F(CompileCacheTest, StaysWithinItsLimitButKeepsWhatIsInUse) {
  const Library held = cache().build(code(0)).value();
  CompileCache small = cache(static_cast<int64_t>(fs::file_size(held.path)) * 7 / 2);
  Path last;
  for (int64_t number = 1; number <= 6; ++number) last = small.build(code(number))->path;
  EXPECT_EQ(entries(), 3);
  EXPECT_TRUE(fs::exists(held.path));
  EXPECT_TRUE(fs::exists(last));
}

// The locks belong to open files, so separate caches in threads meet as separate processes do.
TEST_F(CompileCacheTest, RivalsThatBuildAndEvictAlwaysGetAWholeLibrary) {
  std::vector<std::future<void>> rivals(3);
  for (std::future<void>& rival : rivals) {
    rival = std::async(std::launch::async, [&] {
      CompileCache tiny = cache(1);
      for (int64_t i = 0; i < 8; ++i) {
        const Library library = tiny.build(code(i % 2)).value();
        EXPECT_THAT(read_file(library.path, SIZE_MAX), testing::StartsWith("\177ELF"));
      }
    });
  }
  for (std::future<void>& rival : rivals) rival.get();
}

TEST_F(CompileCacheTest, ACompileErrorHoldsTheLogAndLeavesNothing) {
  EXPECT_THAT(error_of(
                  [&] {
                    cache().build({.code = {"a.cc", {{"a.cc", "#error on purpose"}}}});
                  },
                  ErrorKind::failed),
              HasSubstr("on purpose"));
  EXPECT_EQ(entries(), 0);
  EXPECT_TRUE(fs::is_empty(folder_.path() / "kernels/.hone-builds"));
}

TEST_F(CompileCacheTest, ADamagedEntryIsBuiltAgain) {
  const Path entry = cache().build(code(1))->path;
  const std::string whole = read_file(entry, SIZE_MAX);
  std::string flipped = whole;
  flipped[whole.size() / 2] ^= 1;
  const std::string other = read_file(cache().build(code(2))->path, SIZE_MAX);
  for (const std::string& damaged : {std::string(), whole.substr(0, 5000), flipped, other}) {
    write_file(entry, damaged);
    EXPECT_TRUE(read_file(cache().build(code(1))->path, SIZE_MAX) == whole);
  }
  for (const Path& file : entries_of(entry.parent_path())) {
    if (file.extension() == ".sum") write_file(file, "../x");
  }
  EXPECT_TRUE(read_file(cache().build(code(1))->path, SIZE_MAX) == whole);
}

TEST_F(CompileCacheTest, DamageShowsInALibraryThatIsInUse) {
  const Library library = cache().adopt("some binary");
  EXPECT_TRUE(library.is_intact());
  fs::resize_file(library.path, 4);
  EXPECT_FALSE(library.is_intact());
}

TEST_F(CompileCacheTest, EvictionRemovesOnlyItsOwnFiles) {
  const Path kernels = folder_.path() / "kernels";
  const std::vector<Path> theirs = {kernels / "thesis.tex", kernels / "weights.bin",
                                    kernels / "hone-backup/file"};
  const std::vector<Path> ours = {kernels / (digest("of an earlier release") + ".bin"),
                                  kernels / ".hone-builds/hone-killed/file"};
  for (const std::vector<Path>& files : {theirs, ours}) {
    for (const Path& file : files) {
      write_file(file, "text");
      for (const Path& old : {file, file.parent_path()})
        fs::last_write_time(old, fs::file_time_type::clock::now() - std::chrono::hours(48));
    }
  }
  cache(1).adopt("some binary");
  for (const Path& file : theirs) EXPECT_TRUE(fs::exists(file)) << file;
  for (const Path& file : ours) EXPECT_FALSE(fs::exists(file)) << file;
}

TEST_F(CompileCacheTest, NothingIsLoadedFromWhereAnotherUserCanWrite) {
  const Path home = folder_.path() / "home";
  const Path entry = build_in(home)->path;
  const auto is_loaded = [&] { return build_in(home, [] { return false; }).has_value(); };
  for (const Path& part : {entry, entry.parent_path(), home, folder_.path()}) {
    ASSERT_TRUE(is_loaded());
    fs::permissions(part, fs::perms::others_write, fs::perm_options::add);
    EXPECT_FALSE(is_loaded()) << part;
    fs::permissions(part, fs::perms::others_write, fs::perm_options::remove);
    if (geteuid() != 0) continue;  // Only root can give a file away.
    ASSERT_EQ(chown(part.c_str(), 4711, -1), 0);
    EXPECT_FALSE(is_loaded()) << part;
    ASSERT_EQ(chown(part.c_str(), 0, 4711), 0);
    fs::permissions(part, fs::perms::group_write, fs::perm_options::add);
    EXPECT_FALSE(is_loaded()) << part;
    fs::permissions(part, fs::perms::group_write, fs::perm_options::remove);
  }
  fs::permissions(home, fs::perms::all);
  const ScopedVariable variable("HONE_CACHE_DIR", home);
  CompileCache refused;
  EXPECT_THAT(refused.refusal(), HasSubstr("every user can write to"));
  EXPECT_TRUE(refused.build(code(2)));
  EXPECT_EQ(entries_of(home / "kernels").size(), 3);
}

TEST_F(CompileCacheTest, TheMachinesFaultsAreNoCompileErrors) {
  const std::string only_trivial = "case $* in *trivial*) exit;; esac; ";
  EXPECT_EQ(blame_for(only_trivial + "echo 'a.cc:1: error: oops'; exit 1"), "code");
  EXPECT_EQ(blame_for(only_trivial + "echo '  1 | puts(out of memory)'; exit 1"), "code");
  EXPECT_EQ(blame_for(only_trivial + "kill -9 $$"), "machine");
  EXPECT_EQ(blame_for(only_trivial + "echo 'Killed signal terminated program cc1plus'; exit 1"),
            "machine");
  EXPECT_EQ(blame_for(only_trivial + "echo 'ld: No space left on device'; exit 1"), "machine");
  EXPECT_EQ(blame_for("echo 'ld: cannot find -lgomp'; exit 1"), "machine");
}

}  // namespace
}  // namespace hone::test
