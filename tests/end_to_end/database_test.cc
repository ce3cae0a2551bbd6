// `hone db check` and `hone db merge`.
#include "kernels/cpu/host.h"
#include "store/maintenance.h"
#include "store/store.h"
#include "tests/support/deployment.h"
#include "tests/support/fleet.h"

namespace hone::test {
namespace {

class Databases : public Fleet {
 protected:
  // `edit` is added to the finalist's code.
  void tune(const std::string& file, const char* workload, int64_t unroll, int64_t when,
            const std::string& edit = "") const {
    store_best(path(file), {parse_workload(workload), cpu::host_targets().at(0)}, unroll, when,
               [&](Finalist& best) { best.program.code.files.edit().begin()->second += edit; });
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

TEST_F(Databases, ACheckSaysWhereAFileIsCutShort) {
  tune("whole.db", kShared, 1, 1);
  const std::string whole = read_file(path("whole.db"), SIZE_MAX);
  for (const size_t bytes :
       {size_t{0}, size_t{7}, size_t{100}, whole.size() / 2, whole.size() - 1}) {
    write_file(path("cut.db"), whole.substr(0, bytes));
    const Result checked = hone({"db", "check", "--db", "cut.db"});
    EXPECT_EQ(checked.status, 1);
    EXPECT_THAT(checked.out, HasSubstr(bytes == 0    ? "it is empty"
                                       : bytes < 100 ? "cut short after 7 bytes"
                                                     : fmt::format("it has {} of the {} bytes",
                                                                   bytes, whole.size())));
    EXPECT_THAT(hone({"db", "merge", "cut.db"}).err, HasSubstr("nothing was merged"));
  }
}

TEST_F(Databases, ACheckNeverSendsItsUserToItself) {
  tune("whole.db", kShared, 1, 1);
  const std::string whole = read_file(path("whole.db"), SIZE_MAX);
  for (const size_t from : {size_t{100}, size_t{4096}}) {
    write_file(path("hone.db"), whole.substr(0, from) + std::string(whole.size() - from, 'x'));
    const Result checked = hone({"db", "check"});
    EXPECT_EQ(checked.status, 1);
    EXPECT_THAT(checked.out, HasSubstr("malformed"));
    EXPECT_THAT(checked.out + checked.err, testing::Not(HasSubstr("db check")));
  }
  EXPECT_THAT(hone({"jobs"}).err, HasSubstr("`hone db check` says more"));
}

TEST_F(Databases, AMergeGoesThroughARunningServerWhichThenServesIt) {
  tune("site.db", kShared, 4, 2);
  tune("site.db", kTheirs, 2, 3, "// From elsewhere.\n");
  const auto server = start_server();
  EXPECT_EQ(ask({"best", kShared})["match"], "default");
  EXPECT_THAT(hone({"db", "merge", "site.db", "--server", as("submit")}).err,
              HasSubstr("needs the role admin"));
  EXPECT_EQ(
      ask({"db", "merge", "site.db"})["merged"][0],
      Json::parse(
          R"({"database": "site.db", "left_out": 1, "jobs": 2, "trials": 2, "finalists": 1})"));
  EXPECT_EQ(ask({"best", kShared})["config"]["unroll"], 4);
  EXPECT_NE(ask({"best", kTheirs})["match"], "exact");
  // The database's name leads to its server too.
  EXPECT_EQ(
      merge({"site.db", "--db", "fleet.db", "--trust-code"}),
      Json::parse(
          R"({"database": "site.db", "left_out": 0, "jobs": 0, "trials": 0, "finalists": 1})"));
  EXPECT_EQ(ask({"best", kTheirs})["match"], "exact");
  stop(*server);
  EXPECT_EQ(hone({"db", "check", "--db", "fleet.db"}).out,
            "fleet.db is sound: 2 jobs, 2 trials and 2 finalists\n");
}

TEST_F(Databases, ACopyForAnotherSiteHoldsNoTraceOfTheTokens) {
  tune("site.db", kShared, 4, 2);
  Store store = Store::open_for_writing(path("site.db"));
  store.tokens.add({"ada", TokenRole::admin, 1, 0, "the-digest-of-a-secret"});
  copy_for_merging(store, path("copy.db"));
  EXPECT_EQ(read_file(path("copy.db"), SIZE_MAX).find("the-digest"), std::string::npos);
  EXPECT_EQ(merge({"copy.db"})["finalists"], 1);
}

TEST_F(Databases, AMergeThatStopsAtAnyStepIsCompletedByTheNext) {
  tune("site.db", kShared, 4, 2);
  tune("site.db", kTheirs, 2, 3);
  const Store site = Store::open_for_reading(path("site.db"));
  const auto admit = [](const Problem&, const Finalist& each) { return each.program; };
  for (int steps = 0; steps < 6; ++steps) {
    Store store = Store::open_for_writing(path(fmt::format("{}.db", steps)));
    int left = steps;
    const auto with_store = [&](const auto& step) { left-- > 0 ? step(store) : reject("stopped"); };
    EXPECT_EQ(error_of([&] { merge_in_steps(store, with_store, site, admit); }), "stopped");
    hone::merge(store, site, admit);
    Tally read;
    EXPECT_THAT(faults_of(store, read), testing::IsEmpty());
    EXPECT_EQ(std::tuple(read.jobs, read.trials, read.finalists), std::tuple(2, 2, 2));
  }
}

TEST_F(Databases, BestWithoutAnInputListsAllAndItsOptionsFilter) {
  EXPECT_THAT(hone({"best"}).err, HasSubstr("no bests"));
  tune("fleet.db", kShared, 4, 2);
  tune("fleet.db", kTheirs, 2, 3);
  const auto listed = [&](Arguments options) {
    options.insert(options.begin(), {"best", "--db", "fleet.db", "--json"});
    return hone(options).json()["results"];
  };
  const Json all = listed({});
  ASSERT_EQ(all.size(), 2);
  EXPECT_EQ(all[0], hone({"best", kShared, "--db", "fleet.db", "--json"}).json());
  EXPECT_EQ(all[1]["workload"], kTheirs);
  EXPECT_EQ(listed({"--target", "cpu", "--cache", "warm"}), all);
  for (const Arguments& none : std::vector<Arguments>{{"--target", "cuda"},
                                                      {"--cache", "cold"},
                                                      {"--family", "winograd"},
                                                      {"--max-error", "1e-8"}})
    EXPECT_EQ(listed(none).size(), 0) << none[0];
  const auto server = start_server();
  EXPECT_EQ(ask({"best"})["results"], all);
  stop(*server);
}

}  // namespace
}  // namespace hone::test
