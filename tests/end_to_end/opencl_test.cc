// The real programs on this machine's OpenCL device.
#include "client/import/npy.h"
#include "kernels/opencl/api.h"
#include "kernels/opencl/devices.h"
#include "kernels/space/catalog.h"
#include "tests/support/arrays.h"
#include "tests/support/deployment.h"
#include "tests/support/fleet.h"
#include "tests/support/token_model.h"

namespace hone::test {
namespace {

class OnOpenCl : public Fleet {
 protected:
  void SetUp() override {
    try {
      target_ = opencl::list_devices()[0].target.name();
    } catch (const Error& error) {
      return skip_for_lack(error.what());
    }
  }
  Json on_device(Arguments arguments) const {
    arguments.insert(arguments.end(), {"--target", target_, "--json"});
    return hone(arguments).json();
  }
  void make_best_an_image(const std::string& workload) const {
    const Problem problem{parse_workload(workload), opencl::list_devices()[0].target};
    store_best(path("hone.db"), problem, 0, 1, [&](Finalist& best) {
      const Catalog catalog(problem.workload, problem.target, "vector");
      best.candidate =
          catalog.with_settings(catalog.default_candidate(), {{"weights_in_image", 1}});
      best.program = catalog.generate(best.candidate);
    });
  }

  std::string target_;
};

TEST_F(OnOpenCl, AWorkerPassesItsSelfTestTunesAndTheWinnerRuns) {
  constexpr const char* kGemm = "gemm m=1 n=2 k=3 dtype=f16";
  const auto server = start_server();
  const auto worker = start({"hone-worker", "--server", as("worker"), "--target", target_});
  ASSERT_TRUE(has_workers(1));
  for (const char* cache : {"warm", "cold"}) {
    const Json tuned =
        ask({"tune", kGemm, "--target", "opencl", "--trials", "2", "--cache", cache});
    EXPECT_GT(tuned["results"][0]["time_us"], 0);
  }
  stop(*worker);
  stop(*server);
  write_file(path("x.npy"), npy_file({1, 3}, {1, 2, 3}));
  write_file(path("w.npy"), npy_file({3, 2}, {1, 10, 1, 100, 1, 0}));
  EXPECT_EQ(on_device({"run", kGemm, "--db", "fleet.db", "--input", "x.npy", "--weights", "w.npy",
                       "--output", "y.npy"})["match"],
            "exact");
  EXPECT_THAT(parse_npy(read_file(path("y.npy"), SIZE_MAX), "y").values, ElementsAre(6, 210));
}

TEST_F(OnOpenCl, AWholeModelBecomesALibraryThatCompilesItsKernelsOnlyOnce) {
  write_file(path("net.onnx"), model_of_tokens());
  const Json plan = on_device(
      {"compile", "net.onnx", "--name", "net", "--out", "out", "--trials", "1"})["plans"][0];
  EXPECT_EQ(plan["error"], 0);
  EXPECT_GT(plan["time_us"], 0);
  succeed({"gcc", source_path("tests/end_to_end/model_user.c"), "-Iout", "-Lout", "-lnet",
           "-Wl,-rpath,out", "-o", "user"});
  const ScopedVariable cache("HONE_CACHE_DIR", path("new/cache"));
  const auto run_user = [&] {
    EXPECT_EQ(run({path("user"), "out/net.weights"}).out, kWhatTokensGive);
  };
  run_user();
  const Path entry = entries_of(path("new/cache/opencl")).at(0);
  const auto written = std::filesystem::last_write_time(entry);
  run_user();
  EXPECT_EQ(std::filesystem::last_write_time(entry), written);

  std::string damaged = read_file(entry, SIZE_MAX);
  damaged[damaged.size() / 2] ^= 1;
  write_file(entry, damaged);
  std::filesystem::permissions(entry.parent_path(), std::filesystem::perms::all);
  run_user();
  EXPECT_EQ(read_file(entry, SIZE_MAX), damaged) << "a folder that others can write in is not used";
  std::filesystem::permissions(entry.parent_path(), std::filesystem::perms::owner_all);
  run_user();
  EXPECT_NE(read_file(entry, SIZE_MAX), damaged);

  on_device({"compile", "net.onnx", "--name", "net", "--out", "for-arm", "--arch", "aarch64"});
  EXPECT_THAT(succeed({"readelf", "-hV", "for-arm/libnet.so"}),
              testing::AllOf(HasSubstr("AArch64"),
                             testing::Not(testing::ContainsRegex("GLIBC_2\\.3[2-9]"))));
}

TEST_F(OnOpenCl, AMaliThatTheLoaderDoesNotKnowGoesBeforePocl) {
  std::string source = R"(
    #include <string.h>
    int clGetPlatformIDs(unsigned most, void** all, unsigned* count) {
      if (most) *all = "platform";
      if (count) *count = 1;
      return 0;
    }
    int clGetDeviceIDs(void* platform, long type, unsigned most, void** all, unsigned* count) {
      return type & 4 ? clGetPlatformIDs(most, all, count) : -1;
    }
    int clGetDeviceInfo(void* device, unsigned what, long size, void* value, long* used) {
      if (what == 0x102b) strcpy(value, "Mali-LODX r0p0");
      if (what == 0x1002) *(int*)value = 4;
      return 0;
    })";
#define HONE_STAND_IN(name) \
  if (source.find(#name "(") == std::string::npos) source += "int " #name "() { return -1; }\n";
  HONE_OPENCL_FUNCTIONS(HONE_STAND_IN)
  write_file(path("mali.c"), source);
  succeed({"gcc", "-shared", "-fPIC", "mali.c", "-o", "libmali.so"});
  const ScopedVariable loader("LD_LIBRARY_PATH", path(""));
  EXPECT_THAT(hone({"doctor"}).out, HasSubstr("opencl-mali-g610-4cu-valhall"));
}

TEST_F(OnOpenCl, AWholeModelsLibraryCanReadWeightsAsAnImage) {
  Initializers held = {{"table", {{3, 1}, {1, 2, 3}}},
                       {"one_row", {{2}, {1, 2}, Element::s64}},
                       {"w", {{2, 4}, {1, 2, 3, 4, 10, 20, 30, 40}}}};
  write_file(path("net.onnx"), onnx_model(R"((int64[2] tokens) => (float y) {
      rows = Gather(table, tokens)
      row = Reshape(rows, one_row)
      y = MatMul(row, w) })",
                                          held, 17));
  make_best_an_image("gemm m=1 n=4 k=2");
  const Json made =
      on_device({"compile", "net.onnx", "--name", "net", "--out", "out", "--time", "0"});
  EXPECT_THAT(read_file(path("out/libnet.so"), SIZE_MAX), HasSubstr("WEIGHTS_IN_IMAGE 1")) << made;
  succeed({"gcc", source_path("tests/end_to_end/model_user.c"), "-Iout", "-Lout", "-lnet",
           "-Wl,-rpath,out", "-o", "user"});
  EXPECT_THAT(run({path("user"), "out/net.weights"}).out, testing::StartsWith("13 26 39 52;"));
}

TEST_F(OnOpenCl, AnExportServesACProgramAndBuildsForABoard) {
  const Arguments command = {"export",
                             "gemm m=2 n=2 k=4 b=nk weights=dynamic epilogue=bias",
                             "gemm m=1 n=1 k=2 b=nk dtype=s8s8 quant=minmax",
                             "gemm m=1 n=4 k=1",
                             "--name",
                             "net",
                             "--out",
                             "out"};
  make_best_an_image("gemm m=1 n=4 k=1");
  on_device(command);
  EXPECT_THAT(read_file(path("out/net_kernels/2/constants.h"), SIZE_MAX),
              HasSubstr("WEIGHTS_IN_IMAGE 1"));
  succeed({"cmake", "-S", "out", "-B", "rebuilt", "-G", "Ninja"});
  succeed({"cmake", "--build", "rebuilt"});
  for (const char* folder : {"out", "rebuilt"}) {
    succeed({"gcc", "-std=c11", "-Wall", "-Werror", source_path("tests/end_to_end/opencl_user.c"),
             "-Iout", "-L" + path(folder).string(), "-lnet", "-lOpenCL",
             "-Wl,-rpath," + path(folder).string(), "-o", "user"});
    EXPECT_EQ(run({path("user")}).out, "11 104 27 108\nminmax 17 1\nimage 8 80 8\n");
  }
  Arguments crossed = command;
  crossed.insert(crossed.end(), {"--arch", "aarch64"});
  on_device(crossed);
  const std::string needs = succeed({"readelf", "-hV", "out/libnet.so"});
  EXPECT_THAT(needs, HasSubstr("AArch64"));
  EXPECT_THAT(needs, testing::Not(testing::ContainsRegex("GLIBC_2\\.3[2-9]")));

  const ScopedVariable no_platform("OCL_ICD_VENDORS", path("out"));
  EXPECT_THAT(hone({"tune", "gemm m=1 n=1 k=1", "--target", "opencl"}).err,
              HasSubstr("no OpenCL driver: libOpenCL.so.1 has no platform"));
}

}  // namespace
}  // namespace hone::test
