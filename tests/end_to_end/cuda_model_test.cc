// A whole model on the stand-in driver, through the commands and as a C program calls its library.
#include "tests/support/gpus.h"
#include "tests/support/models.h"
#include "tests/support/programs.h"

namespace hone::test {
namespace {

class CudaModel : public ProgramTest {
 protected:
  void save(const std::string& graph, Initializers held) const {
    write_file(path("net.onnx"), onnx_model(graph, held, 17));
  }
  Result compile(Arguments more = {"--time", "0"}) const {
    more.insert(more.begin(), {"compile", "net.onnx", "--name", "net", "--out", "net", "--target",
                               "cuda", "--json"});
    return hone(more);
  }

  EmulatedGpu gpu_{90};
};

TEST_F(CudaModel, TheProgramForACpuRunsItAsOneGraph) {
  save(R"((int64[2] tokens) => (float y) {
      rows = Gather(table, tokens)
      sums = MatMul(rows, w)
      y = Relu(sums) })",
       {{"table", {{3, 2}, {1, 2, 3, 5, 5, 8}}}, {"w", {{2, 2}, {1, 2, 0, -1}}}});
  const Json plan = compile().json()["plans"][0];
  EXPECT_EQ(plan["target"], "cuda-host-4sm-sm-90-emulated");
  succeed({"cmake", "-S", "net", "-B", "rebuilt", "-G", "Ninja"});
  succeed({"cmake", "--build", "rebuilt"});
  for (const std::string folder : {"net", "rebuilt"}) {
    succeed({"gcc", "-std=gnu11", "-Wall", "-Werror",
             source_path("tests/end_to_end/compiled_model_user.c"), "-Inet", "-L" + folder, "-lnet",
             "-Wl,-rpath," + folder, "-pthread", "-o", "user"});
    gpu_.set("GRAPHS", path(folder + ".graphs"));
    EXPECT_EQ(run({path("user"), "net/net.weights"}).out,
              "sm_90 500 500 8; an input gives an index that is out of range\n");
    // Each of its 202 runs launches the gather, a copy that pads its rows and the product as one.
    EXPECT_THAT(split_words(read_file(path(folder + ".graphs"), SIZE_MAX)),
                testing::AllOf(testing::SizeIs(202), testing::Each("3")));
  }
  gpu_.set("ARCHITECTURE", "80");
  EXPECT_THAT(run({path("user"), "net/net.weights"}).out,
              HasSubstr("lacks the instructions or the GPU"));
}

// The parts of the Concat and of the Split start three channels into a pixel, where no load of 16
// bytes can.
TEST_F(CudaModel, ItIsTunedStoredAndProfiled) {
  save(R"((float[1,4,6,6] x) => (float y) {
      a = Conv<pads=[1,1,1,1]>(x, w1)
      b = Conv(x, w2)
      both = Concat<axis=1>(a, b)
      first, rest = Split<axis=1>(both, sizes)
      c = Conv(rest, w3)
      d = Add(c, first)
      pooled = MaxPool<kernel_shape=[2,2], strides=[2,2]>(d)
      means = GlobalAveragePool(pooled)
      gate = Sigmoid(means)
      gated = Mul(pooled, gate)
      e = Conv(gated, w4)
      y = Softmax<axis=1>(e) })",
       {{"w1", {{3, 4, 3, 3}}},
        {"w2", {{8, 4, 1, 1}}},
        {"w3", {{3, 8, 1, 1}}},
        {"w4", {{5, 3, 1, 1}}},
        {"sizes", {{2}, {3, 8}, Element::s64}}});
  const Json plan = compile({"--time", "8s"}).json()["plans"][0];
  EXPECT_LT(plan["error"], 1e-4);
  EXPECT_GT(plan["time_us"], 0);
  EXPECT_THAT(compile({}).err, HasSubstr("the database has this model"));
  const Json profile = hone({"profile", "net.onnx", "--target", "cuda", "--json"}).json();
  EXPECT_EQ(profile["steps"].size(), plan["steps"].size());
  EXPECT_GT(profile["steps"][0]["time_us"], 0);
}

TEST_F(CudaModel, ARangeIsRefusedWithTheWayOut) {
  save("(float[n,4] x) => (float y) { y = MatMul(x, w) }", {{"w", {{4, 4}}}});
  EXPECT_THAT(compile({"--dim", "n=1:8"}).err, HasSubstr("give each size one value"));
}

}  // namespace
}  // namespace hone::test
