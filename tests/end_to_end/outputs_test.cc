// No output lands on a database, a key or an input, and no backup revives a token.
#include "tests/support/arrays.h"
#include "tests/support/fleet.h"

namespace hone::test {
namespace {

namespace fs = std::filesystem;

constexpr const char* kOutputGemm = "gemm m=1 n=2 k=3";

class Outputs : public Fleet {
 protected:
  Result local(Arguments arguments) const {
    arguments.insert(arguments.end(), {"--db", "fleet.db"});
    return hone(arguments);
  }
  void expect_refusal(Arguments command, const std::string& name) const {
    const std::optional<std::string> before = read_if_present(path(name));
    command.push_back(name);
    const Result result = local(command);
    EXPECT_EQ(result.status, 2) << join(command, " ") << ": " << result.err;
    EXPECT_TRUE(read_if_present(path(name)) == before) << join(command, " ");
  }
  bool is_let_in(const std::string& name) const {
    return hone({"jobs", "--server", "@" + name + ".join"}).status == 0;
  }
  void restore() const {
    fs::copy_file(path("backup.db"), path("fleet.db"), fs::copy_options::overwrite_existing);
  }
};

TEST_F(Outputs, NoneLandsOnADatabaseAKeyOrAnInput) {
  stop(*start_server());
  ASSERT_EQ(local({"tune", kOutputGemm, "--trials", "1"}).status, 0);
  fs::copy_file(path("fleet.db"), path("other.db"));
  fs::copy_file(path("fleet.db.keys/admin.join"), path("moved.html"));
  write_file(path("bare-token"), std::string(32, 'k'));
  fs::create_symlink("fleet.db", path("link.npy"));
  fs::create_symlink("fleet.db-wal", path("dangling.npy"));
  fs::create_directory_symlink(".", path("here"));
  fs::create_hard_link(path("fleet.db"), path("hard.html"));
  fs::create_hard_link(path("fleet.db.lock"), path("hard-lock"));
  write_file(path("x.npy"), npy_file({1, 3}, {1, 2, 3}));
  write_file(path("w.npy"), npy_file({3, 2}, {1, 10, 1, 100, 1, 0}));
  const Arguments run = {"run", kOutputGemm, "--input", "x.npy", "--weights", "w.npy", "--output"};
  const Arguments library = {"export", kOutputGemm, "--name", "net", "--out"};
  for (const Arguments& command : {run,
                                   library,
                                   Arguments{"report", "--out"},
                                   {"db", "snapshot", "--out"},
                                   {"db", "backup", "--out"},
                                   {"token", "create", "new", "--out"}}) {
    for (const char* name :
         {"fleet.db", "here/./fleet.db", "fleet.db-wal", "fleet.db-shm", "fleet.db-journal",
          "fleet.db.lock", "other.db", "other.db-wal", "other.db.lock", "link.npy", "dangling.npy",
          "hard.html", "hard-lock", "fleet.db.keys/key.pem", "fleet.db.keys/address",
          "fleet.db.keys/worker.join", "moved.html", "bare-token"})
      expect_refusal(command, name);
  }
  fs::create_hard_link(path("w.npy"), path("same.npy"));
  for (const char* name : {"x.npy", "here/x.npy", "same.npy"}) expect_refusal(run, name);
  EXPECT_EQ(hone({"tune", kOutputGemm, "--db", "fleet.db.lock"}).status, 2);

  for (int time = 0; time < 2; ++time) {
    Arguments again = run;
    again.emplace_back("result");
    EXPECT_EQ(local(again).status, 0);
    EXPECT_EQ(local({"report", "--out", "page"}).status, 0);
    EXPECT_EQ(local({"db", "snapshot", "--out", "snapshot"}).status, 0);
  }
  EXPECT_EQ(local({"token", "create", "new", "--out", "fleet.db.keys/new.join"}).status, 0);

  // An export replaces the files of an earlier one.
  ASSERT_EQ(local({"export", kOutputGemm, "--name", "net", "--out", "out"}).status, 0);
  fs::rename(path("other.db"), path("out/net_kernels/other.db"));
  expect_refusal(library, "out");
  EXPECT_TRUE(fs::exists(path("out/net_kernels/other.db")));
}

TEST_F(Outputs, ARestoredBackupRevivesNoToken) {
  auto server = start_server();
  for (const std::string name : {"kept", "leaked"})
    ask({"token", "create", name, "--out", name + ".join"});
  ASSERT_EQ(local({"db", "backup", "--out", "backup.db"}).status, 0);
  ask({"token", "revoke", "leaked"});
  stop(*server);

  restore();
  server = start_server();
  EXPECT_TRUE(is_let_in("kept"));
  EXPECT_FALSE(is_let_in("leaked"));
  stop(*server);

  // Without the ledger, nothing tells the two apart.
  restore();
  fs::remove(path("fleet.db.keys/tokens"));
  server = start_server();
  EXPECT_FALSE(is_let_in("kept") || is_let_in("leaked"));
  EXPECT_THAT(server->err(), HasSubstr("`hone token create` makes another"));
  EXPECT_EQ(local({"token", "create", "fresh", "--out", "fresh.join"}).status, 0);
  EXPECT_TRUE(is_let_in("fresh"));
  stop(*server);
}

}  // namespace
}  // namespace hone::test
