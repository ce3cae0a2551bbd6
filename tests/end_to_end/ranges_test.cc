// Sizes that are chosen at each call, and the workloads of transformers, through the commands.
#include "client/import/npz.h"
#include "tests/support/arrays.h"
#include "tests/support/models.h"
#include "tests/support/programs.h"

namespace hone::test {
namespace {

class RangedCommands : public ProgramTest {
 protected:
  Values written(const std::string& file) const {
    return parse_npy(read_file(path(file), SIZE_MAX), file).values;
  }
};

TEST_F(RangedCommands, ARunTakesOpenSizesFromItsArrays) {
  Initializers none;
  write_file(path("net.onnx"), onnx_model("(float[length] x) => (float y) { y = Neg(x) }", none));
  write_file(path("x.npz"), npz_file({{"x", {1, 2, 3}}}));
  EXPECT_EQ(hone({"run", "net.onnx", "--inputs", "x.npz", "--outputs", "y.npz"}).status, 0);
  EXPECT_EQ(parse_npz(read_file(path("y.npz"), SIZE_MAX), "y.npz", 1 << 20).at("y").values,
            (Values{-1, -2, -3}));
  EXPECT_THAT(
      hone({"run", "net.onnx", "--dim", "length=2", "--inputs", "x.npz", "--outputs", "y.npz"}).err,
      HasSubstr("has the shape 3, but the model takes 2"));
}

TEST_F(RangedCommands, AGpuOrAnIntegerTypeGetsTheProductsOfAttention) {
  Initializers none;
  write_file(path("net.onnx"),
             onnx_model(R"((float[2,5,8] q, float[2,8,7] k, float[2,7,8] v) => (float y) {
      scores = MatMul(q, k)
      weights = Softmax(scores)
      y = MatMul(weights, v) })",
                        none));
  EXPECT_THAT(hone({"workloads", "net.onnx"}).out, testing::StartsWith("attention"));
  for (const auto& [flag, value] : {std::pair{"--target", "cuda"}, {"--dtype", "s8s8"}})
    EXPECT_THAT(hone({"workloads", "net.onnx", flag, value}).out,
                testing::ContainsRegex("^gemm m=5 n=7 .*\ngemm m=5 n=8 "));
}

TEST_F(RangedCommands, OneLibraryServesEverySizeAndRefusesTheOthers) {
  Initializers held = {{"w", {{2, 1}, {1, 10}}}};
  write_file(path("net.onnx"), onnx_model(R"((float[rows,2] x) => (float y) {
      sums = MatMul(x, w)
      y = ReduceMean(sums) })",
                                          held));
  const Json manifest = hone({"compile", "net.onnx", "--dim", "rows=1:5", "--time", "0", "--name",
                              "net", "--out", "net", "--json"})
                            .json();
  EXPECT_EQ(manifest["dims"], Json::parse(R"([{"name": "rows", "min": 1, "max": 5}])"));
  EXPECT_EQ(manifest["inputs"][0]["shape"], Json::parse(R"(["rows", 2])"));
  EXPECT_THAT(hone({"workloads", "net.onnx", "--dim", "rows=1:5"}).out,
              HasSubstr("gemm m=1:5 n=1 k=2 "));
  hone({"export", "gemm m=1:5 n=1 k=2", "--name", "layer", "--out", "layer", "--json"}).json();
  succeed({"gcc", "-std=gnu11", "-Wall", "-Werror", source_path("tests/end_to_end/ranges_user.c"),
           "-Inet", "-Ilayer", "-Lnet", "-Llayer", "-lnet", "-llayer", "-Wl,-rpath,net:layer", "-o",
           "user"});
  EXPECT_EQ(succeed({path("user")}),
            "refused; 21 21 0; 32 43 0; 43 65 0; 54 87 0; 65 109 0; refused; "
            "dims is null, or one of them is outside its range\n");
}

TEST_F(RangedCommands, ARangeIsTunedOnceAndRunsAtTheSizesOfItsFiles) {
  const std::string workload = "attention q=1:20 kv=1:40 dim=1 mask=causal";
  EXPECT_EQ(hone({"tune", workload, "--trials", "2"}).status, 0);
  EXPECT_EQ(hone({"best", workload, "--json"}).json()["match"], "exact");
  write_file(path("k.npy"), npy_file({3, 1}, {1, 2, 3}));
  write_file(path("v.npy"), npy_file({3, 1}, {3, 9, 30}));
  const auto attend = [&](int64_t queries) {
    write_file(path("q.npy"), npy_file({queries, 1}, Values(queries)));
    return hone({"run", workload, "--query", "q.npy", "--key", "k.npy", "--value", "v.npy",
                 "--output", "y.npy"});
  };
  EXPECT_EQ(attend(4).status, 0);
  EXPECT_THAT(written("y.npy"), ElementsAre(0, 3, 6, testing::DoubleNear(14, 1e-5)));
  EXPECT_THAT(attend(21).err, HasSubstr("q=21 is outside its range of 1:20"));
}

TEST_F(RangedCommands, WeightsInBlocksTakeTheirScalesFromAFile) {
  write_file(path("x.npy"), npy_file({2}, {127, 0.25}));
  write_file(path("w.npy"), npy_file({8}, {0x39, 0, 0, 0, 0, 0, 0, 0}, Element::u8));
  write_file(path("q.npz"), npz_file({{"w_scale", {-2}}}));
  Arguments arguments = {"run",       "gemm m=1 n=1 k=2 dtype=f32i4 block=16",
                         "--input",   "x.npy",
                         "--weights", "w.npy",
                         "--output",  "y.npy"};
  EXPECT_THAT(hone(arguments).err, HasSubstr("needs --quant, a .npz file with w_scale"));
  arguments.insert(arguments.end(), {"--quant", "q.npz"});
  EXPECT_EQ(hone(arguments).status, 0);
  EXPECT_THAT(written("y.npy"), ElementsAre(-251.5));
}

}  // namespace
}  // namespace hone::test
