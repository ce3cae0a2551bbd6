#include "client/output/trial_formats.h"

#include "schema/ops/gemm.h"
#include "tests/support/support.h"

namespace hone::test {
namespace {

Trial trial(int64_t id, int64_t rows, const Config& config) {
  return {.id = id,
          .problem = {{Gemm{.m = rows}}, made_up_target()},
          .candidate = {"gemm", config},
          .outcome = {.time_us = 2}};
}

template <class Writer>
std::string written(const Writer& write, const std::vector<Trial>& trials) {
  std::string text;
  write([&](const TrialVisitor& visit) { std::ranges::for_each(trials, visit); },
        [&](std::string_view piece) { text += piece; });
  return text;
}

TEST(TrialFormats, JsonIsWrittenAsTheTrialsComeAndIsLaidOutAsOneDocument) {
  const Trial one = trial(1, 8, {{"tile", 4}});
  EXPECT_EQ(written(write_json, {one, one}), json_text({{"trials", {to_json(one), to_json(one)}}}));
  EXPECT_EQ(written(write_json, {}), json_text({{"trials", Json::array()}}));
  EXPECT_EQ(Json::parse(written(write_t4, {one, one}))["results"][1]["configuration"]["tile"], 4);
  for (const auto write : {write_json, write_t4}) {
    std::string text;
    write(
        [&](const TrialVisitor& visit) {
          visit(one);
          EXPECT_THAT(text, HasSubstr("\"tile\": 4"));
        },
        [&](std::string_view piece) { text += piece; });
  }
}

TEST(TrialFormats, CsvHasAColumnForAKnobThatOnlyALaterTrialHas) {
  EXPECT_THAT(split(written(write_csv, {trial(1, 8, {{"b", 4}}), trial(2, 8, {{"a", "x"}})}), '\n'),
              ElementsAre(testing::EndsWith("\"created_ms\",\"config.a\",\"config.b\"\r"),
                          testing::EndsWith(",0,,4\r"), testing::EndsWith(",0,\"x\",\r"), ""));
}

TEST(TrialFormats, InterleavedProblemsEachGetOneAlignedTable) {
  using testing::StartsWith;
  EXPECT_THAT(
      split(written(write_tables, {trial(1, 9, {}), trial(2, 8, {}), trial(1234567, 9, {})}), '\n'),
      ElementsAre(StartsWith("gemm m=9"), StartsWith("  trial  job"), StartsWith("      1    0"),
                  StartsWith("1234567    0"), "", StartsWith("gemm m=8"), StartsWith("trial  job"),
                  StartsWith("    2    0"), ""));
}

TEST(TrialFormats, AMissingTemporaryFolderIsNamed) {
  const ScratchFolder folder;
  const ScopedVariable temporary("TMPDIR", folder.path() / "absent");
  EXPECT_THAT(error_of([] { written(write_csv, {trial(1, 8, {})}); }, ErrorKind::failed),
              HasSubstr("absent"));
}

}  // namespace
}  // namespace hone::test
