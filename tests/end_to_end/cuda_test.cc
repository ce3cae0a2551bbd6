// The real programs on the stand-in driver.
#include <csignal>
#include <set>

#include "client/import/npy.h"
#include "tests/support/arrays.h"
#include "tests/support/gpus.h"
#include "tests/support/programs.h"

namespace hone::test {
namespace {

constexpr const char* kTarget = "cuda-host-4sm-sm-80-emulated";
constexpr const char* kBytes = "gemm m=40 n=24 k=70 dtype=u8s8";  // For which no vendor has a call.

class Cuda : public ProgramTest {
 protected:
  Result on_gpu(Arguments arguments) const {
    arguments.insert(arguments.end(), {"--target", "cuda", "--json"});
    return hone(arguments);
  }

  // Those of the search, as "status: reason".
  std::multiset<std::string> outcomes() const {
    std::multiset<std::string> all;
    const Json listing = hone({"trials", "--json"}).json();
    for (const Json& trial : listing["trials"]) {
      if (trial["phase"] == "search")
        all.insert(fmt::format("{}: {}", trial["status"].get<std::string>(),
                               trial["reason"].get<std::string>()));
    }
    return all;
  }

  EmulatedGpu gpu_;
};

TEST_F(Cuda, AJobIsTunedBesideTheVendorAndMarkedEmulated) {
  Json results;
  // Times from a busy machine are not compared, and the next job takes them again.
  eventually([&] {
    results =
        on_gpu({"tune", "gemm m=20 n=24 k=30 batch=2 a=km epilogue=bias+relu",
                "gemm m=5 n=6 k=7 b=nk", "gemm m=9 n=8 k=7 epilogue=bias+add+silu",
                "gemm m=9 n=8 k=7 dtype=s8s8", "gemm m=9 n=8 k=7 dtype=tf32 epilogue=add",
                "conv c=4 k=6 in=7x6 filter=3x2 stride=2x1 pad=0:1x1:0 groups=2",
                "deconv c=4 k=6 in=9 filter=3 stride=2 groups=2 layout=nchw", "--trials", "1"})
            .json()["results"];
    return results.dump().find("busy") == std::string::npos;
  });
  ASSERT_EQ(results.size(), 7);
  for (size_t i = 0; i < results.size(); ++i) {
    EXPECT_EQ(results[i]["target"], kTarget);
    EXPECT_EQ(results[i]["match"], "exact");
    EXPECT_EQ(results[i]["trials"], 1);
    EXPECT_EQ(results[i].value("vendor", ""), i < 5 ? "cublas" : "cudnn") << hone({"trials"}).out;
    EXPECT_GT(results[i].value("vendor_time_us", 0.0), 0);
    const bool is_f32 =
        results[i]["workload"].get<std::string>().find("dtype") == std::string::npos;
    EXPECT_EQ(results[i].value("vendor_tf32_time_us", 0.0) > 0, is_f32) << results[i];
  }
  EXPECT_THAT(hone({"best", "gemm m=5 n=6 k=7 b=nk", "--target", kTarget}).out,
              testing::ContainsRegex("cublas takes .*; with TF32 "));
  EXPECT_EQ(hone({"best", "gemm m=5 n=6 k=7 b=nk", "--target", "cuda-host-4sm-sm-80"}).status, 2);
}

TEST_F(Cuda, AVendorThatRefusesCostsOnlyItsOwnTrial) {
  const Json result =
      on_gpu({"tune", "gemm m=16 n=16 k=16 dtype=f16", "--trials", "1", "--cache", "cold"})
          .json()["results"][0];
  EXPECT_EQ(result["cache"], "cold");
  EXPECT_GT(result["time_us"], 0);
  EXPECT_FALSE(result.contains("vendor"));
  EXPECT_EQ(result["note"],
            "cublas was not timed: cuBLASLt has no algorithm for this workload "
            "(cublasLtMatmulAlgoGetHeuristic gave CUBLAS_STATUS_NOT_SUPPORTED)");
}

TEST_F(Cuda, AStickyErrorAHangAndALackOfMemoryEachCostOneCandidate) {
  for (const char* fault : {"2.sticky", "4.hang", "5.memory"})
    write_file(path("faults") / fault, "");
  gpu_.set("FAULTS", path("faults"));
  EXPECT_EQ(on_gpu({"tune", kBytes, "--trials", "6"}).json()["results"][0]["match"], "exact");
  EXPECT_THAT(
      outcomes(),
      ElementsAre(testing::ContainsRegex("^crash: .* failed with CUDA_ERROR_ILLEGAL_ADDRESS"),
                  HasSubstr("infeasible: the GPU is out of memory"),
                  "ok: ", "ok: ", "ok: ", HasSubstr("timeout: ")));
}

TEST_F(Cuda, AConfigOverTheDevicesLimitsIsInfeasible) {
  gpu_.set("SHARED_BYTES", "16");
  EXPECT_EQ(on_gpu({"tune", kBytes, "--trials", "1"}).status, 1);
  gpu_.set("THREADS", "16");
  EXPECT_EQ(on_gpu({"tune", kBytes, "--trials", "1"}).status, 1);
  EXPECT_THAT(outcomes(),
              testing::UnorderedElementsAre(
                  testing::ContainsRegex("^infeasible: .* shared memory, but the GPU allows 16"),
                  testing::ContainsRegex("^infeasible: .* registers each the GPU allows 16")));
}

TEST_F(Cuda, WhatStopsAGpuIsNamedAndTheCpuStillServes) {
  EXPECT_THAT(hone({"doctor"}).out, HasSubstr(std::string("can tune on ") + kTarget));
  for (const auto& [name, value, reason] :
       {std::tuple{"ARCHITECTURE", "61", "cannot build for sm_61"},
        {"GPUS", "0", "CUDA_ERROR_NO_DEVICE"},
        {"DRIVER", "11020", "for CUDA 11.2, and Hone needs 11.4 or later"}}) {
    gpu_.set(name, value);
    EXPECT_THAT(hone({"doctor", "--json"}).json()["obstacles"].dump(), HasSubstr(reason));
    const Result refused = on_gpu({"tune", kBytes});
    EXPECT_EQ(refused.status, 1);
    EXPECT_THAT(refused.err, HasSubstr(reason));
  }
  EXPECT_EQ(hone({"tune", kBytes, "--trials", "1"}).status, 0);
}

TEST_F(Cuda, ADriverOfCuda11TakesThatNvrtc) {
  gpu_.set("DRIVER", "11040");
  EXPECT_THAT(hone({"doctor"}).out, testing::ContainsRegex("nvrtc +yes +NVRTC 0\\."));
}

// The driver is for CUDA 11, so that no toolkit of this machine is taken.
TEST_F(Cuda, NvrtcIsFoundInAWheelWithItsBuiltIns) {
  const Path stand_in = this_program().parent_path().parent_path() / "emulator/libcuda.so.1";
  const Path folder = path("my [venv]/lib/python3.12/site-packages/nvidia/cuda_nvrtc/lib");
  for (const Path& link : {path("driver/libcuda.so.1"), folder / "libnvrtc.so.11.2"}) {
    std::filesystem::create_directories(link.parent_path());
    std::filesystem::copy_file(stand_in, link);
  }
  gpu_.set("DRIVER", "11040");
  const ScopedVariable loader("LD_LIBRARY_PATH", path("driver"));
  EXPECT_THAT(run({"hone-nvrtc", "--version"}).err, HasSubstr("NVRTC was not found"));
  const ScopedVariable environment("VIRTUAL_ENV", path("my [venv]"));
  const std::string version = split_words(run({"hone-nvrtc", "--version"}).out).at(1);
  write_file(
      path("builtins.c"),
      R"(int puts(const char*); __attribute__((constructor)) void say() { puts("built-ins"); })");
  succeed({"gcc", "-shared", "-fPIC", "builtins.c", "-o",
           folder / ("libnvrtc-builtins.so." + version)});
  EXPECT_THAT(run({"hone-nvrtc", "--version"}).out, testing::StartsWith("built-ins\nNVRTC"));
}

TEST_F(Cuda, ALargeWorkloadIsTunedAgainstAReferenceOnTheGpu) {
  gpu_.set("ARCHITECTURE", "90");
  const Json result =
      on_gpu({"tune", "gemm m=600 n=512 k=8 dtype=u8s8", "--trials", "1"}).json()["results"][0];
  EXPECT_EQ(result["match"], "exact");
  // The first module that a runner loads is the referee's.
  write_file(path("faults/1.sticky"), "");
  gpu_.set("FAULTS", path("faults"));
  EXPECT_THAT(on_gpu({"tune", "gemm m=601 n=512 k=8 dtype=u8s8", "--trials", "1"}).err,
              HasSubstr("no reference result"));
}

TEST_F(Cuda, Tf32IsForACudaGpuAndRoundsItsFactors) {
  EXPECT_THAT(hone({"best", "gemm m=1 n=2 k=1 dtype=tf32"}).err,
              HasSubstr("needs --target cuda for dtype=tf32"));
  write_file(path("x.npy"), npy_file({1, 1}, {1 + 0x1p-12}));
  write_file(path("w.npy"), npy_file({1, 2}, {1 + 0x3p-12, 1 + 0x1p-10}));
  for (const char* family : {"tensor_core", "tiled", "gemv"}) {
    on_gpu({"run", "gemm m=1 n=2 k=1 dtype=tf32", "--input", "x.npy", "--weights", "w.npy",
            "--output", "y.npy", "--family", family})
        .json();
    EXPECT_THAT(parse_npy(read_file(path("y.npy"), SIZE_MAX), "y").values,
                testing::Each(1 + 0x1p-10));
  }
}

TEST_F(Cuda, EachGpuIsAWorkerAndNeedsNoHostCompiler) {
  gpu_.set("GPUS", "2");
  const ScopedVariable compiler("HONE_CXX", "missing");
  const std::string address = "unix:" + path("socket").string();
  const auto server = start({"hone-server", "--db", "hone.db", "--listen", address});
  const auto worker = start({"hone-worker", "--server", address});
  EXPECT_TRUE(eventually([&] {
    const Result listing = hone({"workers", "--server", address, "--json"});
    return listing.status == 0 && listing.out.find(":cuda0") != std::string::npos &&
           listing.out.find(":cuda1") != std::string::npos;
  }));
  EXPECT_THAT(worker->err(),
              HasSubstr("unless another worker builds for it: the compiler 'missing'"));
  EXPECT_EQ(
      on_gpu({"tune", kBytes, "--trials", "2", "--server", address}).json()["results"][0]["trials"],
      2);
  for (Running* program : {worker.get(), server.get()}) {
    program->send(SIGTERM);
    EXPECT_EQ(program->finish().status, 0);
  }
}

TEST_F(Cuda, TheBundleIsSmallAndItsReportGoesThroughEveryStep) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "a bundle is made from the release build";
#endif
  const Path built = this_program().parent_path().parent_path();
  if (!std::filesystem::exists(built / "python/bin/python"))
    return skip_for_lack("`scripts/conda-tools python` has not run");
  const Path bash = find_program("bash").value();
  ASSERT_EQ(run({bash, source_path("scripts/gpu-bundle"), "bundle.tar.gz", built}).status, 0);
  EXPECT_LT(std::filesystem::file_size(path("bundle.tar.gz")), 50'000'000);
  run({find_program("tar").value(), "xzf", "bundle.tar.gz"});
  for (const auto& suite : std::filesystem::directory_iterator(path("hone-gpu/suites/gpu"))) {
    EXPECT_EQ(hone({"workloads", suite.path()}).status, 0);
    write_file(path("small") / suite.path().filename(), "gemm m=8 n=8 k=8");
  }
  write_file(path("tools/compute-sanitizer"), "#!/bin/sh\nshift 3\nexec \"$@\"\n");
  std::filesystem::permissions(path("tools/compute-sanitizer"), std::filesystem::perms::owner_all);
  gpu_.set("ARCHITECTURE", "90");
  const ScopedVariable tools("PATH",
                             path("tools").string() + ":" + environment_variable("PATH").value());
  const ScopedVariable python("PYTHON", built / "python/bin/python");
  const ScopedVariable tests("GTEST_FILTER", "RealGpu/Random*hopper");
  const ScopedVariable cases("HONE_TEST_CASES", "2");
  const Result result =
      run({bash, "hone-gpu/gpu-report", "--out", "out", "--suites", "small", "--scale", "0.08"});
  EXPECT_EQ(result.status, 1);
  EXPECT_EQ(result.out, read_file(path("out/report.txt"), SIZE_MAX));
  EXPECT_THAT(result.out,
              testing::ContainsRegex(
                  "over ours: the geometric mean.*Of 1 tests, 1 passed.*Of 3 tests, 3 passed"));
  EXPECT_THAT(result.out, testing::EndsWith("passed: square verify resnet language grouped types "
                                            "sanitizer export libhone model\nskipped: torch\n"));
}

TEST_F(Cuda, RunComputesTheUsersArrays) {
  write_file(path("x.npy"), npy_file({1, 3}, {1, 2, 3}));
  write_file(path("w.npy"), npy_file({3, 2}, {1, 10, 1, 100, 1, 0}));
  const Json json =
      on_gpu({"run", "gemm m=1 n=2 k=3 dtype=f16", "--input", "x.npy", "--weights", "w.npy",
              "--output", "y.npy", "--family", "tensor_core", "--set", "rows_per_warp=16"})
          .json();
  EXPECT_EQ(json["family"], "tensor_core");
  EXPECT_THAT(parse_npy(read_file(path("y.npy"), SIZE_MAX), "y").values, ElementsAre(6, 210));
}

TEST_F(Cuda, AnExportServesACProgramAndIsSafeWithoutADriver) {
  on_gpu({"export", "gemm m=2 n=2 k=4 b=nk weights=dynamic epilogue=bias",
          "gemm m=1 n=1 k=2 b=nk dtype=s8s8 quant=minmax", "--name", "net", "--out", "out"})
      .json();
  succeed({"cmake", "-S", "out", "-B", "rebuilt", "-G", "Ninja"});
  succeed({"cmake", "--build", "rebuilt"});
  for (const char* folder : {"out", "rebuilt"}) {
    succeed({"gcc", "-std=c11", "-Wall", "-Werror", source_path("tests/end_to_end/cuda_user.c"),
             "-Iout", "-L" + path(folder).string(), "-lnet", "-Wl,-rpath," + path(folder).string(),
             "-o", "user"});
    EXPECT_EQ(run({path("user")}).out, "11 104 27 108\n11 104 27 108\nminmax 17 1\n");
  }
  gpu_.set("ARCHITECTURE", "75");
  EXPECT_EQ(run({path("user")}).out, "unsupported\n");
  const ScopedVariable no_stand_in("LD_LIBRARY_PATH", "");
  const ScopedVariable no_real_gpu("CUDA_VISIBLE_DEVICES", "-1");
  EXPECT_EQ(run({path("user")}).out, "unsupported\n");
}

}  // namespace
}  // namespace hone::test
