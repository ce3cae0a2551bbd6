// How a vendor's library takes part in a tuning, on a made-up clock.
#include "server/jobs/tuning.h"
#include "tests/support/gpus.h"

namespace hone::test {
namespace {

// The item has 4 s of its own, and the job 20 s more.
class VendorTiming : public testing::Test {
 protected:
  void report(size_t entry, double time_us) {
    const bool vendor = !batch_[entry].program.vendor.empty();
    tuning_.record({.phase = vendor ? Phase::vendor : Phase::search,
                    .candidate = batch_[entry].candidate,
                    .yardstick_id = tuning_.yardstick_id(),
                    .outcome = {.time_us = time_us, .error = 0, .yardstick_us = 10}},
                   true);
  }
  Tuning::Stage stage_at(double now) {
    tuning_.advance(now);
    return tuning_.stage();
  }

  ScratchFolder folder_;
  Store store_ = Store::open_for_reading(folder_.path() / "none.db");
  Tuning tuning_{{.settings = {.seconds = 24},
                  .items = {{parse_workload("gemm m=64 n=64 k=64"), 1, made_up_gpu(80)}}},
                 0,
                 store_,
                 all_families(),
                 Budget(0, 4, 20)};
  std::vector<Entrant> batch_ = tuning_.take(4, {}, 0, false);
};

TEST_F(VendorTiming, ComesSecondIsWaitedForAndIsLevelledByTheDefault) {
  ASSERT_EQ(batch_.at(1).program.vendor, "cublas");
  report(0, 10);
  EXPECT_EQ(stage_at(6), Tuning::Stage::searching);
  report(1, 30);
  EXPECT_EQ(stage_at(6), Tuning::Stage::searching);
  report(2, 8);
  EXPECT_EQ(stage_at(6), Tuning::Stage::finals_due);
  EXPECT_EQ(tuning_.trials(), 1);
  std::vector<Finalist> finalists = {{.time_us = 4, .default_time_us = 5}};
  tuning_.add_vendor(finalists);
  EXPECT_EQ(finalists[0].vendor_time_us, 15);
  EXPECT_EQ(finalists[0].vendor_tf32_time_us, 4);
  EXPECT_EQ(tuning_.note(), "");
}

TEST_F(VendorTiming, ThatIsCutOffSaysSo) {
  report(0, 10);
  EXPECT_EQ(stage_at(15), Tuning::Stage::finals_due);
  EXPECT_EQ(tuning_.note(), "cublas was not timed: the time ran out");
}

}  // namespace
}  // namespace hone::test
