#include "kernels/space/catalog.h"
#include "schema/address.h"
#include "tests/support/support.h"

namespace hone::test {
namespace {

std::string resolved(const TargetChoice& choice, const std::vector<Target>& offers) {
  return resolve_target(choice, {[&] { return offers; }}).name();
}

TEST(Target, AChoiceTakesTheWidestIsaAndAllThreadsUnlessItSaysOtherwise) {
  std::vector<Target> offers = {made_up_target(4), made_up_target(4), made_up_target(8)};
  offers[1].isa = "portable";
  EXPECT_EQ(resolved({}, offers), "test-chip-big-avx2-8t");
  EXPECT_EQ(resolved({.threads = 3}, offers), "test-chip-big-avx2-3t");
  EXPECT_EQ(resolved({.isa = "portable"}, offers), "test-chip-big-portable-4t");
  EXPECT_EQ(resolved({.target = "test-chip-big-portable-2t"}, offers), "test-chip-big-portable-2t");
  EXPECT_THAT(error_of([&] { resolved({.threads = 9}, offers); }),
              HasSubstr("with 9 threads; known: test-chip"));
  EXPECT_THAT(error_of([&] { resolved({.target = "cuda"}, offers); }), HasSubstr("no target cuda"));
}

TEST(Target, AnAmbiguousChoiceListsTheNamesAndEmulationIsATargetOfItsOwn) {
  std::vector<Target> offers = {made_up_target(), made_up_target()};
  offers[1].emulated = true;
  EXPECT_FALSE(offers[1].serves(offers[0]));
  EXPECT_THAT(error_of([&] { resolved({}, offers); }),
              testing::AllOf(HasSubstr("test-chip-big-avx2-2t"), HasSubstr("avx2-emulated-2t")));
}

TEST(Address, WithoutATokenOnlyWhatStaysOnThisMachineIsAllowed) {
  EXPECT_EQ(parse_endpoint("unix:/run/hone", false).address, "unix:/run/hone");
  EXPECT_EQ(parse_endpoint("localhost:7000", true).address, "127.0.0.1:7000");
  EXPECT_EQ(parse_endpoint("[::1]:7000", true).address, "[::1]:7000");
  EXPECT_THAT(error_of([] { parse_endpoint("127.0.0.1:7000", false); }),
              HasSubstr("needs a token"));
  for (const char* address : {"0.0.0.0:1", "[::]:1", "192.0.2.1:1", "127.0.0.1.example:1"})
    EXPECT_THAT(error_of([&] { parse_endpoint(address, true); }),
                HasSubstr("not a loopback address"));
  EXPECT_THAT(error_of([] { parse_endpoint("localhost:70000", true); }), HasSubstr("HOST:PORT"));
}

TEST(Address, AJoinStringSurvivesAFileAndNoErrorRepeatsItsToken) {
  const std::string token(32, 'k');
  const std::string text = join_string({"[::1]:7400", token, std::string(64, 'a')});
  const ScratchFolder folder;
  write_file(folder.path() / "join", "\xef\xbb\xbf " + text + "\r\n");
  EXPECT_EQ(join_string(parse_endpoint("@" + (folder.path() / "join").string(), false)), text);
  for (const std::string& damaged :
       {text.substr(0, text.size() - 1), text.substr(1), text.substr(7), token, "hone://" + token,
        token + ":1", text + "/more"}) {
    for (const bool insecure : {false, true})
      EXPECT_THAT(error_of([&] { parse_endpoint(damaged, insecure); }),
                  testing::Not(HasSubstr(token)));
  }
}

Program some_program() {
  const Catalog catalog(parse_workload("conv c=8 k=8 in=9x9 filter=3"), made_up_target(),
                        "winograd");
  return catalog.generate(catalog.default_candidate());
}

TEST(Program, SurvivesJsonWithItsId) {
  const Program program = some_program();
  const Program copy = parse_program(to_json_text(program));
  EXPECT_TRUE(copy == program);
  EXPECT_EQ(copy.id(), program.id());
  Program changed = program;
  changed.code.files.edit().begin()->second += " ";
  EXPECT_NE(changed.id(), program.id());
}

TEST(Program, NamesThatCouldEscapeOrPassForCodeAreRejected) {
  const std::vector<std::function<void(Program&)>> faults = {
      [](Program& program) { program.code.files.edit()["../outside.h"] = ""; },
      [](Program& program) { program.code.files.edit()["/absolute.h"] = ""; },
      [](Program& program) { program.code.constants["A\n#error"] = 1; },
      [](Program& program) { program.code.features = {"avx2 -o x"}; },
      [](Program& program) { program.run[0].arguments[0] = "undeclared"; },
  };
  for (const auto& fault : faults) {
    Program program = some_program();
    fault(program);
    EXPECT_THAT(error_of([&] { parse_program(to_json_text(program)); }), HasSubstr("the Program"));
  }
  EXPECT_THAT(error_of([] { parse_program(R"({"version": 4})"); }), HasSubstr("has version 4"));
  EXPECT_THAT(error_of([] { parse_program("{"); }), HasSubstr("malformed"));
}

TEST(Program, ANumberIsNeverRoundedOrWrapped) {
  Program program = some_program();
  program.code.constants["SOME"] = 1;
  program.run[0].slice = 1;
  program.run[0].grid = program.run[0].group = {1};
  const std::string text = to_json_text(program);
  for (const std::string key : {R"("version":)", R"("SOME":)", R"("bytes":)", R"("shared_bytes":)",
                                R"("slice":)", R"("grid":[)", R"("group":[)"}) {
    const size_t start = text.rfind(key) + key.size();
    const size_t length = text.find_first_of(",]}", start) - start;
    for (const char* number : {"1.5", "3.3e86", "9223372036854775808", "true"}) {
      const std::string changed = std::string(text).replace(start, length, number);
      EXPECT_THAT(error_of([&] { parse_program(changed); }), HasSubstr("needs an integer"))
          << key << number;
    }
  }
}

}  // namespace
}  // namespace hone::test
