#include "tests/support/fleet.h"

namespace hone::test {
namespace {

TEST_F(Fleet, AJobWaitsOnlyForATargetThatCanExist) {
  const auto server = start_server();
  const auto submit = [&](Arguments options) {
    options.insert(options.begin(),
                   {"tune", "gemm m=8 n=8 k=8", "--detach", "--server", as("admin")});
    return hone(options);
  };
  for (const auto& [options, message] : std::map<Arguments, std::string>{
           {{"--isa", "avx3"}, "isa=avx3 is not one of"},
           {{"--target", "cdua"}, "there is no target cdua"},
           {{"--target", "cuda-"}, "there is no target cuda-"},
           {{"--target", "chip-avx3-2t"}, "there is no target chip-avx3-2t"},
           {{"--target", "cuda", "--isa", "avx2"}, "no CUDA architecture"},
           {{"--target", "chip-avx2-2t", "--isa", "neon"}, "has the isa avx2, not neon"}}) {
    const Result result = submit(options);
    EXPECT_EQ(result.status, 2);
    EXPECT_THAT(result.err, HasSubstr(message));
  }
  EXPECT_EQ(ask({"jobs"})["jobs"].size(), 0);
  for (const char* target : {"cuda", "arm-a76-dotprod-emulated-4t", "cuda-nvidia-l4-58sm-sm-89",
                             "opencl-mali-g52-bifrost"})
    EXPECT_EQ(submit({"--target", target}).status, 0) << target;
  EXPECT_EQ(submit({"--isa", "neon"}).status, 0);
  stop(*server);
}

TEST_F(Fleet, TwoTokensForOneRoleAreRefused) {
  const Result result =
      run({"hone-server", "--listen", address_, "--token", "read=a", "--token", "read=b"});
  EXPECT_EQ(result.status, 2);
  EXPECT_THAT(result.err, HasSubstr("--token gives the role read twice"));
}

TEST_F(ProgramTest, ADatabaseBeforeAndAfterTheCommandIsRefused) {
  EXPECT_EQ(hone({"--db", "a.db", "jobs", "--db", "b.db"}).err, "hone: --db is given twice\n");
}

}  // namespace
}  // namespace hone::test
