// Max pooling, the operator without weights. The tests of every family hold its kernels to the
// definition.
#include <cmath>

#include "kernels/compile/compile_cache.h"
#include "kernels/cpu/host.h"
#include "tests/support/arrays.h"
#include "tests/support/deployment.h"
#include "tests/support/kernel_checks.h"

namespace hone::test {
namespace {

Values pooled(const std::string& text, const Values& input) {
  return reference_results(parse_workload(text), {{Role::input, input}}).at(Role::output);
}

TEST(MaxPool, ItsDefinitionSkipsPaddingAndPassesNanOn) {
  EXPECT_THAT(pooled("maxpool c=1 in=4 filter=3 stride=2 pad=1", {-5, -7, -2, -9}),
              ElementsAre(-5, -2));
  EXPECT_THAT(pooled("maxpool c=2 in=2 filter=2", {1, 8, 3, 4}), ElementsAre(3, 8));
  EXPECT_THAT(pooled("maxpool c=2 in=2 filter=2 layout=nchw", {1, 8, 3, 4}), ElementsAre(8, 4));
  EXPECT_THAT(pooled("maxpool c=1 in=2x3 filter=2 dilation=1x2", {1, 9, 2, 4, 9, 3}),
              ElementsAre(4));
  EXPECT_THAT(pooled("maxpool c=1 in=4 filter=2", {NAN, INFINITY, -INFINITY, -INFINITY}),
              ElementsAre(testing::IsNan(), INFINITY, -INFINITY));
}

TEST(MaxPool, HasOneTextAndNoWeights) {
  const Workload workload =
      parse_workload("MaxPool dtype=u8 pad=same stride=2 filter=3 in=8x8 c=4 layout=ncw");
  EXPECT_EQ(to_text(workload),
            "maxpool c=4 in=8x8 filter=3x3 stride=2 pad=0:1x0:1 layout=nchw dtype=u8");
  EXPECT_EQ(parse_workload(to_text(workload)), workload);
  EXPECT_EQ(tensors_of(workload).size(), 2);
  EXPECT_THAT(tensor_of(workload, Role::output).shape, ElementsAre(1, 4, 4, 4));
}

TEST(MaxPool, RefusesWhatItCannotMean) {
  for (const auto& [keys, reason] :
       {std::pair{"in=4 filter=2 pad=2", "without any of in=4"},
        {"in=4 filter=2 pad=0:2", "without any of in=4"},
        {"in=1 filter=2 dilation=3 pad=2", "without any of in=1"},
        {"in=4 filter=5", "the output is empty"},
        {"in=4 filter=2 dtype=u8s8", "which maxpool takes"},
        {"in=4 filter=2 epilogue=relu", "unknown key 'epilogue' for maxpool"},
        {"in=2x2x2 filter=60000 pad=30000", "taps, and the limit"},
        {"in=2000000000x2000000000 filter=1", "the sizes overflow"}}) {
    const std::string text = std::string("maxpool c=1 ") + keys;
    EXPECT_THAT(error_of([&] { parse_workload(text); }), HasSubstr(reason));
  }
}

TEST(MaxPool, TheVerifierCatchesPaddingThatCountsAndANanThatIsLost) {
  const Catalog catalog(parse_workload("maxpool c=8 in=12x12 filter=3 pad=1"),
                        cpu::host_targets()[0]);
  for (const auto& [right, wrong] :
       {std::pair<std::string, const char*>{"keys[at] = kLowest", "keys[at] = 0"},
        {"(1L << MANTISSA_BITS) - 1", "0"}}) {
    Program program = catalog.generate(catalog.default_candidate());
    std::string& source = program.code.files.edit().at(program.code.main_file);
    source.replace(source.find(right), right.size(), wrong);
    EXPECT_EQ(verified(program, kDefaultMaxError).status, Status::wrong_result) << right;
  }
}

constexpr const char* kPoolUser = R"(
#include <stdio.h>
#include <stdlib.h>
#include "pool.h"
int main(void) {
  float input[] = {-5, -7, -2, -9, 1, 2, 4, 3}, output[4];
  void* packed = aligned_alloc(64, pool_packed_bytes());
  void* workspace = aligned_alloc(64, pool_workspace_bytes());
  if (pool_pack(NULL, packed) || pool_run((const void*[]){input}, packed, output, workspace)) return 1;
  printf("%g %g %g %g", output[0], output[1], output[2], output[3]);
})";

constexpr const char* kOpenClPoolUser = R"(
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdio.h>
#include "pool.h"
int main(void) {
  float x[] = {-5, -7, -2, -9, 1, 2, 4, 3}, y[4];
  cl_platform_id platform;
  cl_device_id device;
  clGetPlatformIDs(1, &platform, NULL);
  clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL);
  cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
  cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
  cl_mem input = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof x, x, NULL);
  cl_mem output = clCreateBuffer(context, 0, sizeof y, NULL, NULL);
  cl_mem packed = clCreateBuffer(context, 0, pool_packed_bytes(), NULL, NULL);
  cl_mem workspace = clCreateBuffer(context, 0, pool_workspace_bytes(), NULL, NULL);
  pool_kernel* kernel;
  if (pool_create(&kernel, queue) || pool_pack(kernel, NULL, packed, queue) ||
      pool_run(kernel, (const void*[]){input}, packed, output, workspace, queue)) return 1;
  clEnqueueReadBuffer(queue, output, CL_TRUE, 0, sizeof y, y, 0, NULL, NULL);
  printf("%g %g %g %g", y[0], y[1], y[2], y[3]);
})";

class MaxPoolOn : public ProgramTest, public testing::WithParamInterface<const char*> {};

TEST_P(MaxPoolOn, IsTunedLookedUpRunAndExported) {
  const std::string target = GetParam();
  if (devices_if_any(TargetChoice{target}.backend()).empty())
    return skip_for_lack("there is no device");
  const std::string text = "maxpool c=2 in=4 filter=3 stride=2 pad=1 layout=nchw";
  const auto json = [&](Arguments arguments) {
    arguments.insert(arguments.end(), {"--target", target, "--json"});
    return hone(arguments).json();
  };
  EXPECT_EQ(json({"tune", text, "--trials", "2"})["results"].at(0)["match"], "exact");
  EXPECT_EQ(json({"best", text})["family"], "max_pool");
  EXPECT_EQ(json({"best", "maxpool c=4 in=8 filter=3 stride=2 pad=1 layout=nchw"})["match"],
            "nearest");
  EXPECT_EQ(hone({"report", "1", "--out", "report.html"}).status, 0);

  write_file(path("x.npy"), npy_file({1, 2, 4}, {-5, -7, -2, -9, 1, 2, 4, 3}));
  EXPECT_EQ(json({"run", text, "--input", "x.npy", "--output", "y.npy"})["match"], "exact");
  const Tensor output = tensor_of(parse_workload(text), Role::output);
  const std::string file = read_file(path("y.npy"), SIZE_MAX);
  EXPECT_THAT(decode(output, std::as_bytes(std::span(file)).last(output.bytes())),
              ElementsAre(-5, -2, 2, 4));

  EXPECT_EQ(hone({"db", "snapshot", "--out", "kernels.snapshot"}).status, 0);
  const std::string options = "require=exact target=" + target;
  EXPECT_NE(
      load_from(open_snapshot(path("kernels.snapshot").c_str()), text.c_str(), options.c_str()),
      nullptr)
      << hone_last_error();

  EXPECT_EQ(json({"export", text, "--name", "pool", "--out", "out"})["kernels"][0]["constants"],
            Json::array());
  const bool on_cpu = target == "cpu";
  write_file(path("user.c"), on_cpu ? kPoolUser : kOpenClPoolUser);
  succeed({"cc", "user.c", "-Iout", "-Lout", "-lpool", on_cpu ? "-lm" : "-lOpenCL",
           "-Wl,-rpath,$ORIGIN/out", "-o", "user"});
  EXPECT_EQ(run({path("user")}).out, "-5 -2 2 4");
}

INSTANTIATE_TEST_SUITE_P(Each, MaxPoolOn, testing::Values("cpu", "opencl"),
                         [](const auto& each) { return each.param; });

}  // namespace

}  // namespace hone::test
