// The very files that a release wrote; see tests/fixtures/README.md.
#include "store/snapshot.h"
#include "tests/support/arrays.h"
#include "tests/support/deployment.h"

namespace hone::test {
namespace {

constexpr const char* kReleasedTarget = "amd-epyc-f26m2-portable-2t";
constexpr const char* kReleasedConv = "conv c=8 k=16 in=12x12 filter=3x3 pad=1 epilogue=bias+relu";
constexpr const char* kReleasedGemm = "gemm m=24 n=40 k=56 dtype=u8s8";
constexpr const char* kReleasedKernel =
    "kernel name=transpose language=cpp source=27a0ca3a1b5ef6cb size=768x1024";

class ReleasedFiles : public ProgramTest {
 protected:
  ReleasedFiles() {
    write_file(path("hone.db"),
               succeed({"gzip", "-dc", source_path("tests/fixtures/fc616df.db.gz")}));
    write_file(path("old.snapshot"),
               succeed({"gzip", "-dc", source_path("tests/fixtures/fc616df.snapshot.gz")}));
  }

  Json counts() const {
    Json check = hone({"db", "check", "--json"}).json();
    return {check["jobs"], check["trials"], check["finalists"], check["faults"].size()};
  }

  Json best(const char* workload) const {
    return hone({"best", workload, "--target", kReleasedTarget, "--json"}).json();
  }
};

// The counts and the configs are those that the release itself printed.
TEST_F(ReleasedFiles, TheDatabaseOpensWholeBeforeAndAfterItsUpgrade) {
  for (const bool is_upgraded : {false, true}) {
    if (is_upgraded) hone({"tune", "gemm m=1 n=1 k=1", "--trials", "1", "--json"}).json();
    if (!is_upgraded) {
      EXPECT_EQ(counts(), Json({3, 20, 6, 0}));
    }
    EXPECT_EQ(counts()[3], 0);
    EXPECT_EQ(hone({"jobs", "--json"}).json()["jobs"].size(), is_upgraded ? 4 : 3);
    EXPECT_EQ(hone({"jobs", "--json"}).json()["jobs"].back()["name"],
              std::string(kReleasedConv) + " and 1 more");
    const Json conv = best(kReleasedConv);
    EXPECT_EQ(std::tuple(conv["match"], conv["family"], conv["config"]["tile"]),
              std::tuple("exact", "winograd", 6));
    EXPECT_EQ(best(kReleasedGemm)["config"]["rows_per_tile"], 6);
    const Json custom = best(kReleasedKernel);
    EXPECT_EQ(std::tuple(custom["match"], custom["stale"], custom["config"]["TILE_ROWS"]),
              std::tuple("exact", false, 32));
    EXPECT_EQ(best("kernel name=transpose"), custom);
  }
}

TEST_F(ReleasedFiles, TheDatabasesBestRunsAndExports) {
  write_file(path("x.npy"), npy_file({24, 56}, Values(size_t{24} * 56, 2)));
  write_file(path("w.npy"), npy_file({56, 40}, Values(size_t{56} * 40, -3)));
  const Json run = hone({"run", kReleasedGemm, "--target", kReleasedTarget, "--input", "x.npy",
                         "--weights", "w.npy", "--output", "y.npy", "--json"})
                       .json();
  EXPECT_EQ(run["match"], "exact");
  const Tensor output = tensor_of(parse_workload(kReleasedGemm), Role::output);
  const std::string file = read_file(path("y.npy"), SIZE_MAX);
  EXPECT_THAT(decode(output, std::as_bytes(std::span(file)).last(output.bytes())),
              testing::Each(-6 * 56));
  const Json manifest = hone({"export", kReleasedConv, "--target", kReleasedTarget, "--name", "k",
                              "--out", "out", "--json"})
                            .json();
  EXPECT_EQ(manifest["kernels"][0]["match"], "exact");
}

// libhone verifies each kernel that it loads.
TEST_F(ReleasedFiles, TheSnapshotServesEveryBest) {
  const Snapshot contents(path("old.snapshot"));
  size_t bests = 0;
  for (const Target& target : contents.targets()) {
    for (const Problem& problem : contents.tuned(target))
      bests += contents.finalists(problem).empty() ? 0 : 1;
  }
  EXPECT_EQ(bests, 4);

  const auto snapshot = open_snapshot(path("old.snapshot").c_str());
  const std::string options = fmt::format("target={} require=exact", kReleasedTarget);
  for (const char* workload :
       {kReleasedConv, kReleasedGemm, kReleasedKernel, "kernel name=transpose"})
    EXPECT_NE(load_from(snapshot, workload, options.c_str()), nullptr) << hone_last_error();
}

}  // namespace

}  // namespace hone::test
