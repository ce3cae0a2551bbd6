// hone-replay, on spaces that are made up here.
#include <set>

#include "tests/support/programs.h"

namespace hone::test {
namespace {

// The fastest is at width=16 depth=5 order=zigzag. Some rows fail, and some are outside the space.
std::string space(const std::string& separator = ",", const std::string& end = "\n",
                  int scale = 1) {
  std::string text =
      join(std::vector<std::string>{"width", "depth", "order", "time_ms"}, separator) + end;
  for (int power = 0; power < 8; ++power) {
    for (int depth = 1; depth <= 12 - power; ++depth) {
      for (const std::string order : {"plain", "zigzag"}) {
        const int time =
            10 + std::abs(power - 4) + std::abs(depth - 5) + (order == "plain" ? 3 : 0);
        text += fmt::format("{1}{0}{2}{0}{3}{0}{4}{5}", separator, 1 << power, depth, order,
                            depth > 10 ? "" : std::to_string(time * scale), end);
      }
    }
  }
  return text;
}
constexpr size_t kRows = 136;
constexpr size_t kFastest = 93;

class Replay : public ProgramTest {
 protected:
  Result replay(const std::string& text, Arguments more) const {
    write_file(path("space.csv"), text);
    more.insert(more.begin(), {"hone-replay", "space.csv"});
    return run(more);
  }
  std::vector<size_t> order(const std::string& text, const Arguments& more) const {
    return replay(text, more).json()["order"];
  }
};

TEST_F(Replay, AsksForEachRowOnceAndFindsTheFastestEarly) {
  for (const char* strategy : {"auto", "random", "exhaustive"}) {
    const std::vector<size_t> all = order(space(), {"--trials", "1000", "--strategy", strategy});
    EXPECT_EQ(all.size(), kRows);
    EXPECT_EQ(std::set(all.begin(), all.end()).size(), kRows);
  }
  const std::vector<size_t> few = order(space(), {"--trials", "25", "--seed", "3"});
  EXPECT_EQ(few.size(), 25);
  EXPECT_THAT(few, testing::Contains(kFastest));
  EXPECT_NE(few, order(space(), {"--trials", "25", "--seed", "4"}));
}

TEST_F(Replay, StartsFromTheWinnerOfItsHistory) {
  write_file(path("other.csv"), space(",", "\n", 7));
  EXPECT_THAT(order(space(), {"--trials", "2", "--history", "other.csv"}),
              testing::Contains(kFastest));
  write_file(path("other.csv"), "colour,time\nred,1\n");
  EXPECT_THAT(replay(space(), {"--trials", "2", "--history", "other.csv"}).err,
              HasSubstr("other.csv has none of the knobs"));
}

TEST_F(Replay, ReadsWhatASpreadsheetSaves) {
  const Arguments options = {"--trials", "20"};
  EXPECT_EQ(order("\xef\xbb\xbfMy runs;;;\r\n\r\n" + space(" ; ", "\r\n;;;\r\n"), options),
            order(space(), options));
}

TEST_F(Replay, TakesAKnobOfFractionsAndWholeNumbers) {
  EXPECT_THAT(order("a,b,time\n0.5,x,1\n1,x,2\n2,y,3\n", {"--trials", "9"}),
              testing::UnorderedElementsAre(0, 1, 2));
}

TEST_F(Replay, NamesTheLineOfAFault) {
  for (const auto& [text, message] : std::map<std::string, std::string>{
           {"", "needs a header"},
           {"a,b\n1,2\n", "space.csv:1: the last column must be the time"},
           {"a,time\n1,2\n2,fast\n", "space.csv:3: the time 'fast'"},
           {"a,time\n1,2,3\n", "space.csv:2: this row has 3 cells"},
           {"a,b,time\n1,,3\n", "space.csv:2: b has no value"}}) {
    const Result result = replay(text, {"--trials", "5"});
    EXPECT_EQ(result.status, 2);
    EXPECT_THAT(result.err, HasSubstr(message));
  }
}

}  // namespace
}  // namespace hone::test
