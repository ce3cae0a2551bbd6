#include "tests/support/fleet.h"

#include <set>

namespace hone::test {
namespace {

constexpr const char* kConv = "conv c=16 k=32 in=14x14 filter=3x3 pad=1";

TEST_F(Fleet, TwoWorkersTuneAndARestartedServerGivesTheSameBest) {
  auto server = start_server();
  const auto first = start_worker();
  const auto second = start_worker();
  ASSERT_TRUE(has_workers(2));
  const Json tuned = ask({"tune", kConv, "--trials", "60"})["results"][0];
  const Json best = ask({"best", kConv});
  EXPECT_EQ(best["match"], "exact");
  const Json nearest = ask({"best", best["workload"].get<std::string>() + " epilogue=relu"});
  EXPECT_EQ(nearest["match"], "nearest");
  EXPECT_EQ(nearest["source"]["workload"], best["workload"]);
  EXPECT_FALSE(nearest.contains("time_us"));
  EXPECT_EQ(best["config"], tuned["config"]);
  std::set<std::string> measurers;
  const Json trials = ask({"trials", kConv});
  for (const Json& trial : trials["trials"]) measurers.insert(trial["worker"].get<std::string>());
  EXPECT_EQ(measurers.size(), 2);

  stop(*server);
  EXPECT_EQ(hone({"best", kConv, "--db", "fleet.db", "--json"}).json(), best);
  server = start_server();
  EXPECT_EQ(ask({"best", kConv}), best);
  EXPECT_EQ(ask({"trials", kConv}), trials);

  // The workers come back by themselves, and a local `hone` finds the server by its database.
  ASSERT_TRUE(has_workers(2));
  EXPECT_EQ(hone({"tune", kConv, "--db", "fleet.db", "--trials", "2", "--json"}).json()["job"], 2);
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
  const Result unreachable = hone({"jobs", "--server", address_, "--insecure"});
  EXPECT_EQ(unreachable.status, 1);
  EXPECT_THAT(unreachable.err, HasSubstr("no answer from the server at " + address_));
}

TEST_F(Fleet, TcpNeedsInsecureInEveryProgram) {
  for (const Arguments& command : {Arguments{"hone-server", "--listen", address_},
                                   {"hone-worker", "--server", address_},
                                   {"hone", "jobs", "--server", address_}}) {
    const Result result = run(command);
    EXPECT_EQ(result.status, 2);
    EXPECT_THAT(result.err, HasSubstr("needs --insecure"));
  }
}

}  // namespace
}  // namespace hone::test
