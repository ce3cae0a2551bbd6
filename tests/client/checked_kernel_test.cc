#include "client/run/checked_kernel.h"

#include "kernels/cpu/host.h"
#include "tests/support/candidates.h"
#include "tests/support/support.h"

namespace hone::test {
namespace {

TEST(CheckedKernelTest, ABorrowedConfigThatIsWrongGivesWayToTheDefault) {
  CompileCache cache;
  const Program wrong = candidate("out[9] = 99;").program;
  Answer answer{.problem = {wrong.workload, cpu::host_targets()[0]},
                .match = Match::exact,
                .kernel = {{"gemm"}, wrong}};
  EXPECT_THAT(error_of([&] { CheckedKernel::or_default(answer, {}, cache); }, ErrorKind::failed),
              HasSubstr("element 9"));

  answer.match = Match::nearest;
  answer.source = answer.problem;
  CheckedKernel::or_default(answer, {}, cache);
  EXPECT_EQ(answer.match, Match::fallback);
  EXPECT_NE(answer.kernel.program.id(), wrong.id());
  EXPECT_THAT(answer.note, testing::ContainsRegex("the nearest match did not pass.*element 9"));
}

}  // namespace
}  // namespace hone::test
