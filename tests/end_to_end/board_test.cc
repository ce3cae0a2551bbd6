// The board's archive, unpacked and run under qemu against this machine's server.
#include "base/resources.h"
#include "tests/support/boards.h"
#include "tests/support/deployment.h"
#include "tests/support/fleet.h"
#include "tests/support/token_model.h"

namespace hone::test {
namespace {

constexpr const char* kLayer = "conv c=8 k=16 in=10x10 filter=3x3 pad=1 dtype=s8s8";
constexpr const char* kBoardTarget = "arm-cortex-a76-dotprod-emulated-1t";

class Board : public Fleet {
 protected:
  void SetUp() override {
    if (!board_worker()) return skip_for_lack(kNoBoardWorker);
    succeed({"tar", "xzf", source_path("build/hone-board.tar.gz")});
    server_ = start_server();
  }
  void TearDown() override {
    if (server_) stop(*server_);
    Fleet::TearDown();
  }

  std::unique_ptr<Running> start_board(const char* compiler, Arguments more = {}) const {
    const ScopedVariable emulator = emulate("cortex-a76");
    const ScopedVariable chosen("HONE_CXX", compiler);
    more.insert(more.begin(), {path("hone-board/bin/hone-worker"), "--server", as("worker")});
    return start(more);
  }
  Result try_tuning(const std::string& workload) const {
    return hone({"tune", workload, "--target", kBoardTarget, "--trials", "4", "--server",
                 as("submit"), "--json"});
  }

  std::unique_ptr<Running> server_;
};

TEST_F(Board, WithoutACompilerItTimesWhatAnotherWorkerBuildsAndTheWinnerExports) {
  const auto board = start_board("missing");
  ASSERT_TRUE(has_workers(1)) << board->err();
  const Json listed = ask({"workers"})["workers"][0];
  EXPECT_THAT(listed["targets"][0].get<std::string>(),
              testing::StartsWith("arm-cortex-a76-dotprod-emulated-"));
  EXPECT_EQ(listed["compile"], "elsewhere");
  EXPECT_EQ(listed["fault"], nullptr);
  EXPECT_THAT(try_tuning(kLayer).err,
              HasSubstr("it does not compile, and no worker builds for aarch64"));

  const auto builder = start_worker();
  ASSERT_TRUE(has_workers(2));
  write_file(path("net.txt"), "gemm m=2 n=2 k=4 b=nk dtype=s8s8\n" + std::string(kLayer));
  const Json tuned = try_tuning("net.txt").json()["results"][1];
  EXPECT_EQ(tuned["match"], "exact");
  EXPECT_EQ(tuned["trials"], 4);
  const Json trials = ask({"trials"});
  for (const Json& trial : trials["trials"]) {
    EXPECT_EQ(trial["status"], "ok") << trial["reason"];
    EXPECT_EQ(trial["worker"], listed["name"]);
    EXPECT_THAT(trial["toolchain"].get<std::string>(), HasSubstr("g++"));
  }
  EXPECT_EQ(ask({"tune", kLayer, "--target", kBoardTarget, "--trials", "1", "--cache",
                 "cold"})["results"][0]["cache"],
            "cold");
  stop(*builder);
  stop(*board);

  EXPECT_EQ(ask({"export", "net.txt", "--target", kBoardTarget, "--name", "net", "--out",
                 "out"})["architecture"],
            "aarch64");
  write_file(path("user.c"), R"(
    #include <stdio.h>
    #include <stdlib.h>
    #include "net.h"
    int main(void) {
      if (!net_0_supported()) return puts("unsupported") < 0;
      const int8_t a[] = {1, 2, 3, 4, -5, 6, 7, 8}, b[] = {1, 1, 1, 1, 0, 0, 0, -100};
      int32_t out[4];
      void* packed = aligned_alloc(64, net_0_packed_bytes());
      net_0_pack((const void*[]){b}, packed);
      net_0_run((const void*[]){a}, packed, out, aligned_alloc(64, net_0_workspace_bytes()));
      return printf("%d %d %d %d\n", out[0], out[1], out[2], out[3]) < 0;
    })");
  succeed({"aarch64-linux-gnu-gcc", "user.c", "-Iout", "-Lout", "-lnet", "-o", "user"});
  const auto run_as = [&](const char* cpu) {
    return succeed({"qemu-aarch64", "-cpu", cpu, "hone-board/glibc/ld-linux-aarch64.so.1",
                    "--library-path", "out:hone-board/glibc:hone-board/lib", "./user"});
  };
  EXPECT_EQ(run_as("cortex-a76"), "10 -400 16 -800\n");
  EXPECT_EQ(run_as("cortex-a53"), "unsupported\n");
}

TEST_F(Board, AWholeModelIsTunedTimedAndProfiledThereAndItsLibraryRuns) {
  write_file(path("net.onnx"), model_of_tokens());
  const Arguments where = {"net.onnx", "--target", kBoardTarget};
  const auto command = [&](Arguments arguments) {
    arguments.insert(arguments.begin() + 1, where.begin(), where.end());
    return ask(arguments);
  };
  const auto board = start_board("missing");
  const auto builder = start_worker();
  ASSERT_TRUE(has_workers(2));
  const Json manifest = command({"compile", "--name", "net", "--out", "out", "--trials", "1"});
  EXPECT_EQ(manifest["architecture"], "aarch64");
  EXPECT_EQ(manifest["plans"][0]["error"], 0);
  EXPECT_GT(manifest["plans"][0]["time_us"], 0);
  EXPECT_GT(command({"profile"})["steps"][1]["least_us"], 0);
  stop(*board);
  EXPECT_THAT(hone({"profile", "net.onnx", "--target", kBoardTarget, "--server", as("submit")}).err,
              HasSubstr("no worker with that target is attached"));
  stop(*builder);

  const std::string needs = succeed({"readelf", "-dV", "out/libnet.so"});
  EXPECT_THAT(needs, testing::Not(testing::ContainsRegex("GLIBC_2\\.3[2-9]|libgomp|libstdc")));
  succeed({"aarch64-linux-gnu-gcc", source_path("tests/end_to_end/model_user.c"), "-Iout", "-Lout",
           "-lnet", "-o", "user"});
  EXPECT_EQ(succeed({"qemu-aarch64", "-cpu", "cortex-a76", "hone-board/glibc/ld-linux-aarch64.so.1",
                     "--library-path", "out:hone-board/glibc", "./user", "out/net.weights"}),
            kWhatTokensGive);
}

TEST_F(Board, ItsReportNeedsNoServerAndNoCompiler) {
  const ScopedVariable emulator = emulate("cortex-a76");
  const ScopedVariable compiler("HONE_CXX", "missing");
  const auto report = start({path("hone-board/report"), "--target", "cpu"});
  const auto has_a_trial = [&] {
    return read_if_present(path("hone-report.json")).value_or("").find("time_us") !=
           std::string::npos;
  };
  // An emulator is far slower than a board, so the report is cut short after its first workload.
  EXPECT_TRUE(eventually(has_a_trial));
  report->send(SIGINT);
  const Result result = report->finish();
  EXPECT_EQ(result.status, 0) << result.out << result.err;
  const Json device = Json::parse(read_file(path("hone-report.json"), SIZE_MAX))["devices"][0];
  EXPECT_THAT(device["target"].get<std::string>(), testing::StartsWith("arm-cortex-a76-dotprod"));
  EXPECT_EQ(device["trials"].at(0)["status"], "ok");
  EXPECT_GT(device["trials"].at(0)["time_us"], 0);
  EXPECT_FALSE(device["not_reached"].empty());
}

TEST_F(Board, TheLauncherTakesTheSystemsGlibcOnlyIfThatIsNewEnough) {
  const ScopedVariable tracing("LD_DEBUG", "files");
  for (const auto& [root, own] :
       {std::pair<Path, bool>{source_path("build/arm64-sysroot"), false}, {path("none"), true}}) {
    // qemu looks in its root for all but the program that it is given, which here is the loader.
    write_file(path("emulator"), fmt::format(R"(loader=$1; shift
                                                case $loader in /lib/*) loader={0}$loader ;; esac
                                                exec qemu-aarch64 -L {0} "$loader" "$@")",
                                             root.string()));
    const ScopedVariable emulator("HONE_EMULATOR", "sh " + path("emulator").string());
    const Result result = run({path("hone-board/bin/hone-worker"), "--version"});
    EXPECT_THAT(result.out, testing::StartsWith("hone-worker "));
    EXPECT_EQ(result.err.find("hone-board/glibc/libc.so.6") != std::string::npos, own);
  }
}

TEST_F(Board, ItsLibhoneChecksAndRunsAPrebuiltKernel) {
  Target target = arm_target("neon", 1);
  target.emulated = true;
  store_best(path("arm.db"), {parse_workload("gemm m=2 n=2 k=3 b=nk epilogue=bias+relu"), target},
             2);
  hone({"db", "snapshot", "--db", "arm.db", "--prebuild", "--out", "arm.snapshot", "--json"})
      .json();
  succeed({"aarch64-linux-gnu-gcc", source_path("examples/deploy.c"), "-Ihone-board/include",
           "-Lhone-board/lib", "-lhone", "-Wl,-rpath-link,hone-board/lib:hone-board/glibc", "-o",
           "user"});
  const ScopedVariable emulator = emulate("cortex-a76");
  const ScopedVariable compiler("HONE_CXX", "missing");
  const ScopedVariable cache("HONE_CACHE_DIR", path("cache"));
  EXPECT_EQ(
      succeed({"qemu-aarch64", "-cpu", "cortex-a76", "hone-board/glibc/ld-linux-aarch64.so.1",
               "--library-path", "hone-board/glibc:hone-board/lib", "./user", "arm.snapshot"}),
      "compatible match\n0 2 0 11\n");
}

TEST_F(Board, WithACompilerItNeedsNoOtherWorker) {
  const auto board = start_board("aarch64-linux-gnu-g++");
  ASSERT_TRUE(has_workers(1)) << board->err();
  EXPECT_EQ(ask({"workers"})["workers"][0]["compile"], "auto");
  EXPECT_EQ(try_tuning(kLayer).json()["results"][0]["match"], "exact");
  // Its reference takes over 64 GiB.
  if (total_memory() > int64_t{64} << 30) return stop(*board);
  const Result oversized = try_tuning("gemm m=120000 n=120000 k=1 dtype=s8s8 out=s8");
  EXPECT_EQ(oversized.status, 1);
  EXPECT_THAT(oversized.err, HasSubstr("MiB of memory, but no worker of"));
  stop(*board);
}

TEST_F(Board, ABrokenCompilerLeavesBuildingToOthersUnlessItIsInsistedOn) {
  const auto yielding = start_board("true");
  ASSERT_TRUE(has_workers(1));
  EXPECT_EQ(ask({"workers"})["workers"][0]["compile"], "elsewhere");
  EXPECT_THAT(yielding->err(), HasSubstr("leaves compiling to other workers"));
  stop(*yielding);

  const auto insisting = start_board("true", {"--compile", "here"});
  ASSERT_TRUE(has_workers(1));
  EXPECT_THAT(
      hone({"workers", "--server", as("read")}).out,
      testing::ContainsRegex("failed.*self-test ended as compile_error: .* wrote no library"));
  stop(*insisting);
}

TEST_F(Board, ADeviceThatCannotRunAKernelSaysWhyAndGetsNoWork) {
  write_file(path("hone-board/lib/libgomp.so.1"), "damaged");
  const auto board = start_board("missing");
  ASSERT_TRUE(has_workers(1));
  EXPECT_THAT(try_tuning(kLayer).err,
              testing::ContainsRegex("its self-test ended as infeasible: .*libgomp.so.1"));
  stop(*board);
}

}  // namespace
}  // namespace hone::test
