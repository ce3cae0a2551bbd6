// `hone db check` and `hone db merge`.
#include "kernels/cpu/host.h"
#include "store/server_lock.h"
#include "store/store.h"
#include "tests/support/deployment.h"

namespace hone::test {
namespace {

class Databases : public ProgramTest {
 protected:
  // `edit` is added to the finalist's code.
  void tune(const std::string& file, const char* workload, int64_t unroll, int64_t when,
            const std::string& edit = "") const {
    store_best(path(file), {parse_workload(workload), cpu::host_targets().at(0)}, unroll, when,
               [&](Finalist& best) { best.program.code.files.begin()->second += edit; });
  }
  Json merge(Arguments more) const {
    more.insert(more.begin(), {"db", "merge", "--json"});
    return hone(more).json()["merged"][0];
  }
  Json best(const char* workload) const { return hone({"best", workload, "--json"}).json(); }
  void damage(const std::string& file, const std::string& change) const {
    sql::Connection(path(file), sql::Connection::Mode::write).script(change);
  }
};

constexpr const char* kShared = "gemm m=32 n=32 k=32";
constexpr const char* kTheirs = "gemm m=32 n=32 k=32 dtype=f16";

TEST_F(Databases, AMergeKeepsTheLocalBestUntilARaceAndCanBeRepeated) {
  tune("hone.db", kShared, 1, 1);
  tune("site.db", kShared, 4, 2);
  tune("site.db", kTheirs, 2, 3);
  const std::string before = read_file(path("site.db"), SIZE_MAX);
  EXPECT_EQ(
      merge({"site.db"}),
      Json::parse(
          R"({"database": "site.db", "left_out": 0, "jobs": 2, "trials": 2, "finalists": 2})"));
  EXPECT_EQ(best(kShared)["config"]["unroll"], 1);
  EXPECT_EQ(best(kTheirs)["match"], "exact");
  EXPECT_EQ(read_file(path("site.db"), SIZE_MAX), before);

  // Also the long way round.
  EXPECT_EQ(merge({"hone.db", "--db", "site.db"})["trials"], 1);
  EXPECT_EQ(hone({"db", "merge", "site.db"}).out,
            "site.db added 0 jobs, 0 trials and 0 finalists\n");
  EXPECT_EQ(hone({"db", "check"}).out, "hone.db is sound: 3 jobs, 3 trials and 3 finalists\n");

  const Json job = hone({"tune", kShared, "--trials", "1", "--json"}).json()["job"];
  const Json raced = hone({"trials", "--job", job.dump(), "--json"}).json()["trials"];
  EXPECT_EQ(std::ranges::count_if(raced,
                                  [](const Json& trial) {
                                    return trial["phase"] == "final" &&
                                           trial["config"]["unroll"] == 4;
                                  }),
            1);
}

TEST_F(Databases, AFinalistThatWasWrongHereDoesNotComeBack) {
  tune("site.db", kTheirs, 2, 3);
  merge({"site.db"});
  damage("hone.db",
         "DELETE FROM placings; UPDATE trials SET status = 'wrong_result', created_ms = 9");
  EXPECT_EQ(merge({"site.db"})["finalists"], 0);
}

TEST_F(Databases, ForeignCodeNeedsAFlag) {
  tune("site.db", kTheirs, 2, 3, "// From elsewhere.\n");
  EXPECT_THAT(hone({"db", "merge", "site.db"}).err, HasSubstr("left out 1 finalists"));
  EXPECT_EQ(best(kTheirs)["match"], "default");
  EXPECT_EQ(merge({"site.db", "--trust-code"})["finalists"], 1);
  EXPECT_EQ(best(kTheirs)["stale"], true);
}

TEST_F(Databases, ACheckNamesTheDamageAndAMergeRefusesIt) {
  for (const auto& [change, message] : std::map<std::string, std::string>{
           {"UPDATE sources SET text = replace(text, 'include', 'inklude')",
            "its code has changed"},
           {"UPDATE workloads SET text = 'gemm k=32 m=32 n=32'", "is not canonical"},
           {"UPDATE targets SET threads = 77", "do not give its name"},
           {"UPDATE trials SET status = 'fine'", "a trial"},
           {"DELETE FROM jobs", "names a row of jobs that is missing"}}) {
    std::filesystem::remove(path("site.db"));
    tune("site.db", kShared, 1, 1);
    damage("site.db", change);
    const Result checked = hone({"db", "check", "--db", "site.db"});
    EXPECT_EQ(checked.status, 1);
    EXPECT_THAT(checked.out, HasSubstr(message));
    EXPECT_THAT(hone({"db", "merge", "site.db"}).err, HasSubstr("nothing was merged"));
  }
  EXPECT_THAT(hone({"db", "check"}).err, HasSubstr("hone.db does not exist"));
}

TEST_F(Databases, AMergeLeavesAServersDatabaseAlone) {
  tune("site.db", kShared, 1, 1);
  const ServerLock server(path("hone.db"));
  EXPECT_THAT(hone({"db", "merge", "site.db"}).err, HasSubstr("a server is writing"));
}

}  // namespace
}  // namespace hone::test
