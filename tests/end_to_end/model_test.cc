// A model through `hone workloads`, `tune` and `export`.
#include <cstring>

#include "schema/ops/conv.h"
#include "tests/support/models.h"
#include "tests/support/programs.h"

namespace hone::test {
namespace {

class ModelCommands : public ProgramTest {
 protected:
  void save(const std::string& file = "") const {
    Initializers held = {{"w", {{2, 2, 1, 1}, {1, 2, 3, 4}, Element::f32, file}},
                         {"m", {{2, 1, 1}, {10, 100}}}};
    write_file(path("net.onnx"), onnx_model(R"((float[batch,2,6,6] x) => (float y) {
        first = Conv(x, w)
        scaled = Mul(first, m)
        second = Conv(scaled, w)
        y = Softmax(second) })",
                                            held));
  }
};

TEST_F(ModelCommands, ListAndTuneEqualLayersOnceWithColdWeights) {
  save("absent.bin");
  const Result listed = hone({"workloads", "net.onnx", "--json", "--dim", "batch=3"});
  EXPECT_EQ(
      listed.json()["workloads"],
      Json::parse(
          R"([{"workload": "conv n=3 c=2 k=2 in=6x6 filter=1x1 layout=nchw", "count": 2, "macs": 432}])"));
  EXPECT_THAT(listed.err, HasSubstr("not tuned: 1 Softmax"));

  const Result tuned = hone({"tune", "net.onnx", "--trials", "2"});
  EXPECT_THAT(tuned.err, HasSubstr("taken as 1"));
  EXPECT_THAT(tuned.out, testing::ContainsRegex("2 layers, layout nchw, type f32\n.*\nfirst .* "
                                                "50.0%.*\nsecond .*the 2 tuned layers only"));
  EXPECT_EQ(hone({"trials", "net.onnx", "--json"}).json()["trials"][0]["cache"], "cold");

  const Result exported = hone({"export", "net.onnx", "--name", "net", "--out", "out"});
  EXPECT_EQ(exported.status, 2);
  EXPECT_THAT(exported.err, HasSubstr("absent.bin"));
  EXPECT_FALSE(std::filesystem::exists(path("out")));
  EXPECT_THAT(hone({"workloads", "gemm m=1 n=1 k=1", "--layout", "nchw"}).err,
              HasSubstr("are for a model"));
}

TEST_F(ModelCommands, AnExportHasTheFoldedWeightsAndTheNodesNames) {
  save();
  const Json layer = hone({"export", "net.onnx", "--name", "net", "--out", "out", "--json"})
                         .json()["models"][0]["layers"][0];
  EXPECT_EQ(layer["nodes"], Json({"first", "scaled"}));
  EXPECT_EQ(layer["kernel"], 0);
  EXPECT_EQ(layer["tensors"]["input"]["value"], "x");
  EXPECT_EQ(layer["tensors"]["output"]["value"], "scaled");
  const std::string bytes =
      read_file(path("out") / layer["tensors"]["weights"]["file"].get<std::string>(), 16);
  std::array<float, 4> weights{};
  std::memcpy(weights.data(), bytes.data(), bytes.size());
  EXPECT_THAT(weights, ElementsAre(10, 20, 300, 400));

  EXPECT_EQ(hone({"export", "gemm m=1 n=1 k=1", "--name", "net", "--out", "out"}).status, 0);
  EXPECT_FALSE(std::filesystem::exists(path("out/net_weights")));
}

TEST_F(ModelCommands, AnExportLeavesOutALayerWhoseZeroPointChangesWithEachCall) {
  Initializers held = {{"w", {{2, 2}, {}, Element::s8}}, {"v", {{2, 2}}}};
  write_file(path("net.onnx"), onnx_model(R"((float[1,2] x) => (int32 y) {
      first = MatMul(x, v)
      q, scale, zero = DynamicQuantizeLinear(first)
      y = MatMulInteger(q, w, zero) })",
                                          held));
  EXPECT_EQ(hone({"workloads", "net.onnx", "--json"}).json()["workloads"].size(), 2);

  const Result exported = hone({"export", "net.onnx", "--name", "net", "--out", "out", "--json"});
  EXPECT_THAT(exported.err, HasSubstr("its x_zero_point 'zero' changes with each call"));
  const Json model = exported.json()["models"][0];
  ASSERT_EQ(model["layers"].size(), 1);
  EXPECT_EQ(model["layers"][0]["name"], "first");
  EXPECT_EQ(model["untuned"][0]["op"], "MatMulInteger");
}

TEST_F(ModelCommands, AnExportRefusesWeightsThatOverflowTheGivenType) {
  Initializers held = {{"w", {{1, 1}, {1e5}}}};
  write_file(path("net.onnx"),
             onnx_model("(float[1,1] x) => (float y) { y = MatMul(x, w) }", held));
  const Result exported =
      hone({"export", "net.onnx", "--dtype", "f16", "--name", "net", "--out", "out"});
  EXPECT_EQ(exported.status, 2);
  EXPECT_THAT(exported.err, HasSubstr("100000, which overflows f16"));
}

}  // namespace
}  // namespace hone::test
