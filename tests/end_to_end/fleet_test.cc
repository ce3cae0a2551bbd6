#include "tests/support/fleet.h"

#include <sys/resource.h>

#include <set>

#include "schema/address.h"

namespace hone::test {
namespace {

constexpr const char* kFleetConv = "conv c=16 k=32 in=14x14 filter=3x3 pad=1";

TEST_F(Fleet, TwoWorkersTuneAndARestartedServerGivesTheSameBest) {
  auto server = start_server();
  const auto first = start_worker();
  const auto second = start_worker();
  ASSERT_TRUE(has_workers(2));
  const Json tuned = ask({"tune", kFleetConv, "--trials", "24"})["results"][0];
  const Json best = ask({"best", kFleetConv});
  EXPECT_EQ(best["match"], "exact");
  const Json nearest = ask({"best", best["workload"].get<std::string>() + " epilogue=relu"});
  EXPECT_EQ(nearest["match"], "nearest");
  EXPECT_EQ(nearest["source"]["workload"], best["workload"]);
  EXPECT_FALSE(nearest.contains("time_us"));
  EXPECT_EQ(best["config"], tuned["config"]);
  std::set<std::string> measurers;
  const Json trials = ask({"trials", kFleetConv});
  for (const Json& trial : trials["trials"]) measurers.insert(trial["worker"].get<std::string>());
  EXPECT_EQ(measurers.size(), 2);

  stop(*server);
  EXPECT_EQ(hone({"best", kFleetConv, "--db", "fleet.db", "--json"}).json(), best);
  server = start_server();
  EXPECT_EQ(ask({"best", kFleetConv}), best);
  EXPECT_EQ(ask({"trials", kFleetConv}), trials);

  // The workers come back by themselves, and a local `hone` finds the server by its database.
  ASSERT_TRUE(has_workers(2));
  EXPECT_EQ(hone({"tune", kFleetConv, "--db", "fleet.db", "--trials", "2", "--json"}).json()["job"],
            2);
  stop(*first);
  stop(*second);
  EXPECT_TRUE(has_workers(0));
  stop(*server);
}

TEST_F(Fleet, ASecondServerGetsNeitherTheDatabaseNorThePort) {
  const auto server = start_server();
  EXPECT_THAT(run({"hone-server", "--db", "fleet.db"}).err,
              HasSubstr("another server is using fleet.db"));
  EXPECT_THAT(run({"hone-server", "--db", "other.db", "--listen", address_, "--insecure"}).err,
              HasSubstr("cannot listen on " + address_));
  stop(*server);
  const Result unreachable = hone({"jobs", "--server", as("read")});
  EXPECT_EQ(unreachable.status, 1);
  EXPECT_THAT(unreachable.err, HasSubstr("no answer from the server at " + address_));
}

TEST_F(Fleet, PlainTcpNeedsInsecureAtBothEnds) {
  const auto server = start_server({"--insecure"});
  for (const Arguments& command :
       {Arguments{"hone-worker", "--server", address_}, {"hone", "jobs", "--server", address_}}) {
    const Result result = run(command);
    EXPECT_EQ(result.status, 2);
    EXPECT_THAT(result.err, HasSubstr("needs a token"));
  }
  EXPECT_EQ(hone({"jobs", "--server", address_, "--insecure"}).status, 0);
  EXPECT_THAT(run({"hone-server", "--listen", "0.0.0.0:0", "--insecure"}).err,
              HasSubstr("not a loopback address"));
  stop(*server);
}

TEST_F(Fleet, AWorkerAndAClientRefuseAServerWithAnotherCertificate) {
  const auto server = start_server();
  Endpoint expected = parse_endpoint("@" + path("fleet.db.keys/worker.join").string(), false);
  expected.fingerprint[0] = expected.fingerprint[0] == '0' ? '1' : '0';
  for (const Result& result : {start_worker({"--server", join_string(expected)})->finish(),
                               hone({"jobs", "--server", join_string(expected)})}) {
    EXPECT_EQ(result.status, 1);
    EXPECT_THAT(result.err, HasSubstr("has another certificate"));
  }
  stop(*server);
  EXPECT_THAT(server->err(), testing::Not(HasSubstr("attached")));
}

TEST_F(Fleet, AnEmptyJoinFileIsNamed) {
  write_file(path("read.join"), "\n");
  const Result result = hone({"jobs", "--server", "@" + path("read.join").string()});
  EXPECT_EQ(result.status, 2);
  EXPECT_THAT(result.err, HasSubstr("read.join is empty"));
}

TEST_F(Fleet, AMisplacedTokenIsNotRepeated) {
  const std::string token(32, 'k');
  const std::string join = "hone://" + token + "@127.0.0.1:1";
  for (const Arguments& command :
       {Arguments{"hone-worker", join},
        {"hone", "jobs", "--server", "@" + join},
        {"hone-server", "--listen", address_, "--token", "admin=" + token}}) {
    const Result result = run(command);
    EXPECT_EQ(result.status, 2);
    EXPECT_THAT(result.err, testing::Not(HasSubstr(token)));
  }
}

TEST_F(Fleet, AStruckTokenLosesItsResultsAndItsWorkerAndNoLogShowsIt) {
  const auto server = start_server({"--log-json"});
  const Json made = ask({"token", "create", "lab", "--role", "worker"});
  const auto worker = start_worker({"--server", made["join_string"], "--log-json"});
  EXPECT_EQ(ask({"tune", kFleetConv, "--trials", "2"})["results"][0]["match"], "exact");
  EXPECT_EQ(ask({"trials"})["trials"][0]["token"], "lab");
  EXPECT_THAT(read_file(fmt::format("/proc/{}/cmdline", worker->id()), SIZE_MAX),
              HasSubstr("hone://****"));

  EXPECT_GT(ask({"db", "strike", "--token", "lab"})["finalists"], 0);
  EXPECT_EQ(ask({"best", kFleetConv})["match"], "default");
  EXPECT_EQ(ask({"trials"})["trials"].size(), 0);
  EXPECT_FALSE(ask({"token", "list"})["tokens"][4]["revoked_ms"].is_null());
  const Result end = worker->finish();
  EXPECT_EQ(end.status, 1);
  EXPECT_THAT(end.err, HasSubstr("the token lab has been revoked"));
  stop(*server);
  for (const std::string& line : split(trim(server->err() + end.err), '\n')) {
    EXPECT_TRUE(Json::parse(line).contains("event"));
    EXPECT_THAT(line, testing::Not(HasSubstr(made["token"].get<std::string>())));
  }
}

TEST_F(Fleet, AWaitingClientAndWorkerOutlastADrainAndACrashAndTheWorkerExitsWhenIdle) {
  auto server = start_server();
  const ScopedVariable address("HONE_SERVER", as("submit"));
  const auto tune = start({"hone", "tune", kFleetConv, "--trials", "40", "--json"});
  ASSERT_TRUE(eventually(
      [&] { return tune->err().find("waiting for a worker of target cpu") != std::string::npos; }));
  const auto worker = start_worker();
  for (const int signal : {SIGTERM, SIGKILL}) {
    const size_t before = ask({"trials"})["trials"].size();
    ASSERT_TRUE(eventually([&] { return ask({"trials"})["trials"].size() > before; }));
    server->send(signal);
    EXPECT_EQ(server->finish().status, signal == SIGTERM ? 0 : 128 + signal);
    server = start_server();
  }
  EXPECT_EQ(tune->finish().json()["results"][0]["trials"], 40);
  stop(*worker);
  const Result idle = start_worker({"--server", as("worker"), "--exit-when-idle", "2s"})->finish();
  EXPECT_EQ(idle.status, 0);
  EXPECT_THAT(idle.err, HasSubstr("no work for 2 s"));
  stop(*server);
}

TEST_F(Fleet, ABackupOfARunningServerIsWholeAndPruningKeepsTheBest) {
  const auto server = start_server();
  const auto worker = start_worker();
  ask({"tune", kFleetConv, "--trials", "3"});
  const Json best = ask({"best", kFleetConv});
  const Arguments backup = {"db", "backup", "--db", "fleet.db", "--out", "copies/1.db", "--json"};
  const size_t trials = hone(backup).json()["trials"];
  EXPECT_EQ(trials, ask({"trials"})["trials"].size());
  EXPECT_THAT(hone(backup).err, HasSubstr("exists already"));
  EXPECT_EQ(ask({"db", "prune", "--older-than", "1d"})["trials"], 0);
  EXPECT_EQ(ask({"db", "prune", "--older-than", "1ms"})["trials"], trials);
  stop(*worker);
  stop(*server);
  for (const char* file : {"fleet.db", "copies/1.db"}) {
    EXPECT_EQ(hone({"best", kFleetConv, "--db", file, "--json"}).json(), best);
    EXPECT_EQ(hone({"db", "check", "--db", file}).status, 0);
  }
}

// A limit on the size of files stands in for the full disk.
TEST_F(Fleet, AServerThatCannotWriteSaysSoAcknowledgesNothingAndRecovers) {
  const auto server = start_server();
  const auto worker = start_worker();
  ASSERT_TRUE(has_workers(1));
  const auto limit_files = [&](rlim_t bytes) {
    const rlimit limit{bytes, RLIM_INFINITY};
    ASSERT_EQ(prlimit(server->id(), RLIMIT_FSIZE, &limit, nullptr), 0);
  };
  limit_files(std::filesystem::file_size(path("fleet.db-wal")) + 200'000);
  const Arguments tune = {"tune", kFleetConv, "--trials", "50", "--server", as("submit")};
  for (const Result& refused : {hone(tune), hone(tune)}) {
    EXPECT_EQ(refused.status, 1);
    EXPECT_THAT(refused.err, HasSubstr("File too large"));
  }
  limit_files(RLIM_INFINITY);
  EXPECT_EQ(ask({"tune", kFleetConv, "--trials", "1"})["state"], "done");
  stop(*worker);
  stop(*server);
  EXPECT_THAT(worker->err(),
              HasSubstr(fmt::format(
                  "the server stored {} of",
                  hone({"db", "check", "--db", "fleet.db", "--json"}).json()["trials"].dump())));
}

TEST_F(Fleet, ADamagedDatabaseIsNamedAndNeitherServedNorBackedUp) {
  ASSERT_EQ(hone({"tune", kFleetConv, "--trials", "1", "--db", "fleet.db"}).status, 0);
  std::string bytes = read_file(path("fleet.db"), SIZE_MAX);
  std::fill(bytes.begin() + 8192, bytes.end(), 'x');
  write_file(path("fleet.db"), bytes);
  for (const Result& result : {run({"hone-server", "--db", "fleet.db"}),
                               hone({"db", "backup", "--db", "fleet.db", "--out", "copy.db"})}) {
    EXPECT_EQ(result.status, 1);
    EXPECT_THAT(result.err, HasSubstr("`hone db check` says more"));
  }
  EXPECT_FALSE(std::filesystem::exists(path("copy.db")));
}

}  // namespace
}  // namespace hone::test
