// Local tuning: `hone` with its private server and worker. Each test also fails if it leaves a
// process.
#include <csignal>

#include "store/store.h"
#include "tests/support/programs.h"

namespace hone::test {
namespace {

constexpr const char* kConv = "conv c=16 k=16 in=12x12 filter=3x3 pad=1 epilogue=bias+relu";
constexpr const char* kTunedGemm = "gemm m=24 n=48 k=40";

class LocalTuning : public ProgramTest {
 protected:
  size_t search_trials() const {
    const Json trials = hone({"trials", "--json"}).json().at("trials");
    return std::count_if(trials.begin(), trials.end(),
                         [](const Json& trial) { return trial["phase"] == "search"; });
  }
  std::unique_ptr<Running> start_long_job() const {
    std::unique_ptr<Running> tune =
        start({"hone", "tune", kConv, "--time", "1h", "--no-early-stop", "--json"});
    EXPECT_TRUE(eventually([&] { return search_trials() >= 3; })) << tune->err();
    return tune;
  }
  void signal_process(const std::string& words, int signal) const {
    for (const auto& [id, command] : processes()) {
      if (command.find(words) != std::string::npos) kill(id, signal);
    }
  }
  bool has_process(const std::string& words) const {
    const std::map<int, std::string> all = processes();
    return std::any_of(all.begin(), all.end(), [&](const auto& entry) {
      return entry.second.find(words) != std::string::npos;
    });
  }
  bool all_gone() const {
    return eventually([&] { return processes().empty(); });
  }
};

TEST_F(LocalTuning, BestIsADefaultUntilTunedAndThenWhatTuneFound) {
  const Json untuned = hone({"best", kConv, "--json"}).json();
  EXPECT_EQ(untuned["match"], "default");
  EXPECT_FALSE(untuned.contains("time_us"));
  EXPECT_EQ(hone({"best", kConv, "--require", "exact"}).status, 1);
  EXPECT_FALSE(std::filesystem::exists(path("hone.db")));

  const Json result = hone({"tune", kConv, "--trials", "4", "--json"}).json().at("results").at(0);
  EXPECT_EQ(result["trials"], 4);
  // Beside other tests, the machine may have been too busy to compare the two.
  EXPECT_TRUE(result["doubt"] == "contended" ? result["default_time_us"].is_null()
                                             : result["time_us"] <= result["default_time_us"])
      << result;
  EXPECT_LE(result["error"], 1e-4);
  const Json best = hone({"best", kConv, "--json", "--require", "exact"}).json();
  EXPECT_EQ(best["workload"], kConv);
  for (const char* key : {"target", "match", "stale", "cache", "family", "config", "time_us"}) {
    EXPECT_EQ(best.at(key), result.at(key)) << key;
  }
  EXPECT_THAT(
      hone({"watch", "1"}).out,
      testing::ContainsRegex("workload +match +family +time +spread +GFLOP/s +gain +error"));
}

TEST_F(LocalTuning, FamilyIsaThreadsAndCacheNameWhatIsTuned) {
  const Json result = hone({"tune", kConv, "--trials", "2", "--family", "direct", "--isa",
                            "portable", "--threads", "1", "--cache", "cold", "--json"})
                          .json()["results"][0];
  EXPECT_EQ(result["family"], "direct");
  EXPECT_EQ(result["cache"], "cold");
  const auto listed = [&](const char* flag, const std::string& value) {
    return hone({"trials", flag, value, "--json"}).json()["trials"].size();
  };
  EXPECT_GT(listed("--target", result["target"]), 2);
  EXPECT_GT(listed("--family", "direct"), 2);
  EXPECT_EQ(listed("--family", "gemm") + listed("--threads", "2") + listed("--isa", "avx2"), 0);
  EXPECT_THAT(result["target"].get<std::string>(), testing::EndsWith("-portable-1t"));
  EXPECT_EQ(hone({"best", kConv, "--target", result["target"], "--json"}).json()["match"], "exact");
}

TEST_F(LocalTuning, TwoRunsOnOneDatabaseBothFinishAndLoseNothing) {
  const auto first = start({"hone", "tune", kConv, kTunedGemm, "--trials", "3", "--json"});
  const auto second = start({"hone", "tune", kTunedGemm, "--trials", "5", "--json"});
  EXPECT_EQ(first->finish().json()["trials"], 6);
  EXPECT_EQ(second->finish().json()["trials"], 5);
  EXPECT_EQ(search_trials(), 11);
  EXPECT_EQ(hone({"best", kConv, kTunedGemm, "--require", "exact"}).status, 0);
  EXPECT_TRUE(all_gone());
}

TEST_F(LocalTuning, CtrlCKeepsTheTrialsPrintsTheBestSoFarAndLeavesNoProcess) {
  const auto tune = start_long_job();
  tune->send(SIGINT);
  const Result result = tune->finish();
  EXPECT_TRUE(processes().empty());
  EXPECT_EQ(result.status, 1);
  const Json end = Json::parse(result.out);
  EXPECT_EQ(end["state"], "cancelled");
  EXPECT_GE(end["trials"], 3);
  EXPECT_GE(search_trials(), end["trials"]);
  EXPECT_EQ(end["results"][0]["match"], "exact");
}

TEST_F(LocalTuning, ASecondCtrlCLeavesEvenIfTheServerIsStuck) {
  const auto tune = start_long_job();
  signal_process("hone-server", SIGSTOP);
  EXPECT_TRUE(eventually([&] {
    signal_process("hone tune", SIGINT);
    return !has_process("hone tune");
  }));
  EXPECT_EQ(tune->finish().status, 1);
  signal_process("hone-server", SIGCONT);
  EXPECT_TRUE(all_gone());
}

TEST_F(LocalTuning, AKilledClientsJobAndServerEndByThemselves) {
  start_long_job()->send(SIGKILL);
  EXPECT_TRUE(all_gone());
  EXPECT_EQ(hone({"jobs", "--json"}).json()["jobs"][0]["state"], "cancelled");
}

TEST_F(LocalTuning, AKilledServerIsStartedAgainAndTheJobGoesOn) {
  const auto tune = start({"hone", "tune", kConv, "--trials", "25", "--json"});
  ASSERT_TRUE(eventually([&] { return search_trials() >= 1; }));
  signal_process("hone-server", SIGKILL);
  const Result result = tune->finish();
  EXPECT_THAT(result.err, HasSubstr("no answer from the server"));
  EXPECT_EQ(result.json()["results"][0]["match"], "exact");
  EXPECT_EQ(search_trials(), 25);
  EXPECT_TRUE(all_gone());
}

TEST_F(LocalTuning, ADetachedJobWhoseServerWasKilledGoesOnWhenItIsWatched) {
  ASSERT_EQ(hone({"tune", kConv, "--trials", "25", "--detach"}).status, 0);
  ASSERT_TRUE(eventually([&] { return search_trials() >= 1; }));
  signal_process("hone-server", SIGKILL);
  ASSERT_TRUE(all_gone());
  EXPECT_THAT(hone({"jobs"}).out, HasSubstr("it goes on when"));
  EXPECT_EQ(hone({"watch", "--json"}).json()["trials"], 25);
}

TEST_F(LocalTuning, ADetachedJobCanBeListedWatchedAndCancelled) {
  EXPECT_EQ(hone({"tune", kTunedGemm, "--time", "1h", "--no-early-stop", "--detach"}).out, "1\n");
  EXPECT_EQ(hone({"jobs", "--json"}).json()["jobs"][0]["state"], "running");
  EXPECT_THAT(hone({"workers"}).out,
              HasSubstr(hone({"best", kTunedGemm, "--json"}).json()["target"].get<std::string>()));
  const auto watch = start({"hone", "watch"});
  EXPECT_TRUE(eventually([&] { return watch->err().find("ETA") != std::string::npos; }));
  watch->send(SIGINT);
  EXPECT_THAT(watch->finish().err, HasSubstr("job 1 goes on"));
  EXPECT_EQ(hone({"cancel", "1"}).out, "job 1 is cancelled\n");
  EXPECT_EQ(hone({"cancel", "7"}).status, 2);
  EXPECT_TRUE(all_gone());
}

TEST_F(LocalTuning, AJobWhoseCandidatesAllFailEndsWithTheReasons) {
  const Result result = hone({"tune", kTunedGemm, "--trials", "3", "--max-error", "1e-12"});
  EXPECT_EQ(result.status, 1);
  EXPECT_THAT(result.err,
              testing::AllOf(HasSubstr("3 x wrong_result"), HasSubstr("over the bound of 1e-12")));
  EXPECT_EQ(search_trials(), 3);
}

TEST_F(LocalTuning, AMissingCompilerIsNamed) {
  {
    const ScopedVariable no_programs("PATH", path("empty"));
    EXPECT_THAT(hone({"tune", kTunedGemm}).err,
                testing::AllOf(HasSubstr("none of g++, clang++ and c++ is on PATH"),
                               HasSubstr("get one with `")));
  }
  const ScopedVariable compiler("HONE_CXX", "g++-99");
  const Result result = hone({"tune", kTunedGemm});
  EXPECT_EQ(result.status, 1);
  EXPECT_THAT(result.err, HasSubstr("'g++-99'"));
  EXPECT_THAT(
      run({"hone-worker", "--server", "unix:socket", "--target", "cpu", "--compile", "here"}).err,
      HasSubstr("'g++-99'"));
}

TEST_F(LocalTuning, BadInputExitsWithTwoAndMakesNoDatabase) {
  write_file(path("layers.txt"), "gemm m=1 n=1 k=1\nconv c=30 k=4 in=4 filter=1 groups=4\n");
  const std::vector<std::pair<Arguments, std::string>> cases = {
      {{"tune", "layers.txt"}, "layers.txt:2: c=30 is not a multiple of groups=4"},
      {{"tune", kTunedGemm, "--family", "winograd"}, "winograd needs"},
      {{"tune", kTunedGemm, "--target", "nonesuch"}, "no target nonesuch"},
      {{"tune", kTunedGemm, "--trials", "0"}, "--trials 0"},
      {{"tune", kTunedGemm, "--time", "soon"}, "--time soon"},
      {{"tune", kTunedGemm, "--cache", "tepid"}, "warm, cold"},
      {{"best", kTunedGemm, "--max-error", "-1"}, "max-error=-1"},
      {{"best", kTunedGemm, "--db", "a.db", "--server", "unix:b"}, "cannot go together"},
      {{"workloads"}, "INPUT"},
      {{"frobnicate"}, "frobnicate"},
  };
  for (const auto& [arguments, message] : cases) {
    const Result result = hone(arguments);
    EXPECT_EQ(result.status, 2) << message;
    EXPECT_THAT(result.err, HasSubstr(message));
    EXPECT_EQ(result.out, "");
  }
  EXPECT_FALSE(std::filesystem::exists(path("hone.db")));
}

TEST_F(LocalTuning, ANewerDatabaseIsRefusedUntouched) {
  Store::open_for_writing(path("hone.db"));
  sql::Connection(path("hone.db"), sql::Connection::Mode::write)
      .script("PRAGMA user_version = 999");
  const std::string before = read_file(path("hone.db"), SIZE_MAX);
  for (const Arguments& command :
       {Arguments{"hone", "tune", kTunedGemm}, {"hone", "best", kTunedGemm}, {"hone-server"}}) {
    const Result result = run(command);
    EXPECT_EQ(result.status, 1);
    EXPECT_THAT(result.err, HasSubstr("newer release"));
  }
  EXPECT_TRUE(read_file(path("hone.db"), SIZE_MAX) == before);
}

TEST_F(LocalTuning, WorkloadsAndSpaceDescribeWithoutTuning) {
  EXPECT_EQ(
      hone({"workloads", "gemm k=4 n=3 m=2 count=5", "--json"}).json(),
      Json::parse(R"({"workloads": [{"workload": "gemm m=2 n=3 k=4", "count": 5, "macs": 24}]})"));
  const Json space = hone({"space", kConv, "--family", "winograd", "--json"}).json();
  EXPECT_EQ(space["families"][0]["knobs"]["tile"], Json({2, 3, 4, 5, 6, 7, 8}));
  EXPECT_GT(space["configs"], 100);
}

}  // namespace
}  // namespace hone::test
