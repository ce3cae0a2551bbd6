// `--plain-sums`, from tuning to deployment.
#include "tests/support/deployment.h"

namespace hone::test {
namespace {

using PlainSums = ProgramTest;
using testing::AnyOf;
using testing::StrEq;

constexpr const char* kFastConv = "conv c=32 k=32 in=28x28 filter=3x3 pad=1";
constexpr const char* kPointwise = "conv c=64 k=64 in=7x7 filter=1x1";
constexpr const char* kFastGemm = "gemm m=32 n=64 k=64";

TEST_F(PlainSums, OneOptionCoversEveryLayerOfAFile) {
  write_file(path("net.txt"),
             join(std::vector<std::string>{kFastConv, kPointwise, kFastGemm}, "\n"));
  const auto is_plain = AnyOf("direct", "gemm");
  hone({"tune", "net.txt", "--plain-sums", "--trials", "3", "--json"}).json();
  const Json trials = hone({"trials", "--json"}).json()["trials"];
  // The finals also hold the usual default, which is what a query without the option gets.
  for (const Json& trial : trials) {
    if (trial["phase"] != "search") continue;
    EXPECT_THAT(trial["family"].get<std::string>(), is_plain);
  }
  const Json kernels =
      hone({"export", "net.txt", "--plain-sums", "--name", "net", "--out", "out", "--json"})
          .json()["kernels"];
  ASSERT_EQ(kernels.size(), 3);
  for (const Json& kernel : kernels) {
    EXPECT_THAT(kernel["family"].get<std::string>(), is_plain);
    EXPECT_EQ(kernel["match"], "exact");
  }
}

TEST_F(PlainSums, AnUntunedLayerGetsThemToo) {
  EXPECT_EQ(hone({"best", kFastConv, "--json"}).json()["family"], "winograd");
  EXPECT_EQ(hone({"best", kFastConv, "--plain-sums", "--json"}).json()["family"], "direct");
  EXPECT_THAT(look_up_in(open_snapshot(nullptr), kFastConv, "plain_sums=1")->family,
              StrEq("direct"));
  EXPECT_THAT(look_up_in(open_snapshot(nullptr), kFastConv, "plain_sums=0")->family,
              StrEq("winograd"));
  const Result both = hone({"best", kFastConv, "--plain-sums", "--family", "winograd"});
  EXPECT_EQ(both.status, 2);
  EXPECT_THAT(both.err, HasSubstr("winograd"));
}

}  // namespace
}  // namespace hone::test
