#include "kernels/space/space.h"

#include <set>

#include "tests/support/support.h"

namespace hone::test {
namespace {

Space small_space() {
  return {{number_knob("a", {1, 2, 3, 4, 5}),
           {"order", {"up", "down"}},
           number_knob("b", {1, 2, 4, 8}),
           number_knob("c", {0, 1, 2})},
          {{{"a", "b"}, "", [](auto values) { return values[0] * values[1] <= 8; }},
           {{"order", "c"}, "", [](auto values) { return values[0] == 0 || values[1] > 0; }}}};
}

TEST(Space, IndexesExactlyTheValidConfigs) {
  const Space space = small_space();
  ASSERT_EQ(space.size(), 12 * 5);  // Pairs of a and b, times pairs of order and c.
  std::set<Config> seen;
  for (uint64_t index = 0; index < space.size(); ++index) {
    const Config config = space.at(index);
    EXPECT_LE(std::get<int64_t>(config.at("a")) * std::get<int64_t>(config.at("b")), 8);
    EXPECT_FALSE(to_text(config).ends_with("c=0 order=down"));
    EXPECT_TRUE(space.contains(config));
    seen.insert(config);
  }
  EXPECT_EQ(seen.size(), space.size());
  EXPECT_FALSE(space.contains(parse_config("a=5 b=2 c=0 order=up")));
  EXPECT_FALSE(space.contains(parse_config("a=1 b=1 c=0")));
  EXPECT_FALSE(space.contains(parse_config("a=1 b=3 c=0 order=up")));
}

TEST(Space, NearestKeepsWhatIsFixedAndMovesTheRestLeast) {
  const Space space = small_space();
  const Config wish = parse_config("a=4 b=2 c=0 order=up");
  EXPECT_EQ(space.nearest(wish, parse_config("b=4")), parse_config("a=2 b=4 c=0 order=up"));
  EXPECT_EQ(space.nearest(wish, parse_config("order=down")),
            parse_config("a=4 b=2 c=1 order=down"));
  EXPECT_EQ(space.nearest(parse_config("a=1 b=100 c=2 order=up")),
            parse_config("a=1 b=8 c=2 order=up"));
  EXPECT_EQ(space.nearest(wish, parse_config("a=5 b=8")), std::nullopt);
}

TEST(Space, NearestIsTheSameBeforeAndAfterTheGraphIsBuilt) {
  const Space built = small_space();
  ASSERT_GT(built.size(), 0);
  for (int i = 0; i < 5 * 8 * 3; ++i) {
    const Config wish =
        parse_config(fmt::format("a={} b={} c={} order=down", 1 + i % 5, 1 + i / 5 % 8, i / 40));
    for (const char* fixed : {"c=0", "b=8", "a=5 b=8"}) {
      EXPECT_EQ(small_space().nearest(wish, parse_config(fixed)),
                built.nearest(wish, parse_config(fixed)));
    }
  }
}

TEST(Space, CountsAHugeSpaceWithoutListingIt) {
  std::vector<Knob> knobs;
  std::vector<Constraint> constraints;
  uint64_t expected = 10;
  for (int i = 0; i < 18; ++i) {
    knobs.push_back(number_knob("k" + std::to_string(i), {0, 1, 2, 3, 4, 5, 6, 7, 8, 9}));
    if (i == 0) continue;
    constraints.push_back({{knobs[i - 1].name, knobs[i].name},
                           "neighbours differ",
                           [](std::span<const int64_t> pair) { return pair[0] != pair[1]; }});
    expected *= 9;
  }
  const Space space(knobs, constraints);
  EXPECT_EQ(space.size(), expected);
  const Config last = space.at(expected - 1);
  EXPECT_EQ(to_text(last.at("k16")) + to_text(last.at("k17")), "98");
}

}  // namespace
}  // namespace hone::test
