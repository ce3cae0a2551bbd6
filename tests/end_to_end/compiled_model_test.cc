// A model through `hone compile`, `run` and `profile`, and its library as a C program calls it.
#include "client/import/npz.h"
#include "kernels/cpu/host.h"
#include "tests/support/arrays.h"
#include "tests/support/models.h"
#include "tests/support/programs.h"

namespace hone::test {
namespace {

class CompiledModel : public ProgramTest {
 protected:
  // The tokens 0, 1 and 2 give the rows (1, 0), (3, 1) and (5, 2).
  void save_embedder(double last = -1) const {
    Initializers held = {{"table", {{3, 2}, {1, 2, 3, 5, 5, 8}}}, {"w", {{2, 2}, {1, 2, 0, last}}}};
    write_file(path("net.onnx"), onnx_model(R"((int64[2] tokens) => (float y) {
        rows = Gather(table, tokens)
        sums = MatMul(rows, w)
        y = Relu(sums) })",
                                            held));
  }
  Result compile(Arguments more = {"--time", "0"}, const std::string& out = "net") const {
    more.insert(more.begin(), {"compile", "net.onnx", "--name", "net", "--out", out, "--json"});
    return hone(more);
  }
  void build(const std::string& source, const std::string& folder = "net") const {
    succeed({"gcc", "-std=gnu11", "-Wall", "-Werror", source_path(source), "-Inet", "-L" + folder,
             "-lnet", "-Wl,-rpath," + folder, "-pthread", "-o", "user"});
  }
  std::string user_says(const std::string& weights = "net/net.weights") const {
    return run({path("user"), weights}).out;
  }
};

constexpr const char* kEmbedderUser = "tests/end_to_end/compiled_model_user.c";
constexpr const char* kEmbedderResults =
    " 500 500 8; an input gives an index that is out of range\n";

TEST_F(CompiledModel, TheExampleClassifiesAnImage) {
  Values classes(3000);
  classes[2 * 1000 + 281] = 1;
  classes[0 * 1000 + 7] = 1;
  Initializers held = {{"w", {{3, 1000}, classes}}};
  write_file(path("net.onnx"), onnx_model(R"((float[batch,3,224,224] x) => (float y) {
      means = GlobalAveragePool(x)
      colour = Flatten(means)
      scores = MatMul(colour, w)
      y = Softmax(scores) })",
                                          held));
  const Json manifest = compile().json();
  EXPECT_EQ(manifest["inputs"][0]["shape"], Json({1, 3, 224, 224}));
  EXPECT_EQ(manifest["outputs"][0]["name"], "y");
  EXPECT_LT(manifest["plans"][0]["error"], 1e-5);

  constexpr size_t kPlane = size_t{224} * 224;
  std::vector<float> blue(2 * kPlane, 0.25F);
  blue.resize(3 * kPlane, 0.75F);
  write_file(path("image.f32"),
             {reinterpret_cast<const char*>(blue.data()), blue.size() * sizeof(float)});
  build("examples/classify.c");
  EXPECT_EQ(succeed({"sh", "-c", "./user < image.f32"}), "281\n");
}

TEST_F(CompiledModel, ThreadsAndForkedChildrenShareItAndOtherWeightsAreRefused) {
  save_embedder(-2);
  compile({"--time", "0"}, "other").json();
  save_embedder();
  compile().json();
  build(kEmbedderUser);
  EXPECT_THAT(user_says(), testing::EndsWith(kEmbedderResults));

  EXPECT_THAT(user_says("other/net.weights"), HasSubstr("another build"));
  EXPECT_THAT(user_says("net.onnx"), HasSubstr("no weights file"));
  EXPECT_THAT(user_says("absent"), HasSubstr("cannot be read"));
  std::string weights = read_file(path("net/net.weights"), SIZE_MAX);
  write_file(path("short"), weights.substr(0, weights.size() - 64));
  EXPECT_THAT(user_says("short"), HasSubstr("damaged"));
  weights[70] ^= 1;
  write_file(path("flipped"), weights);
  EXPECT_THAT(user_says("flipped"), HasSubstr("damaged"));
}

TEST_F(CompiledModel, ItsSourcesBuildAloneAndTakeTheWidestInstructionsThatRun) {
  const std::string widest = cpu::host_targets().at(0).isa;
  if (widest == "portable") GTEST_SKIP() << "this processor has one instruction set";
  save_embedder();
  EXPECT_EQ(compile({"--time", "0", "--isa", "portable," + widest}).json()["plans"].size(), 2);
  succeed({"cmake", "-S", "net", "-B", "rebuilt", "-G", "Ninja", "-DBUILD_SHARED_LIBS=ON"});
  succeed({"cmake", "--build", "rebuilt"});
  build(kEmbedderUser, "rebuilt");
  EXPECT_EQ(user_says(), widest + kEmbedderResults);
}

TEST_F(CompiledModel, ASecondCompileTunesNothingAndGivesTheSameLibrary) {
  save_embedder();
  const Json first = compile({"--time", "4s"}).json()["plans"][0];
  EXPECT_GT(first["untuned_us"], 0);
  const std::string weights = read_file(path("net/net.weights"), SIZE_MAX);
  const Result second = compile({"--time", "1h"});
  EXPECT_THAT(second.err, HasSubstr("nothing is tuned"));
  EXPECT_EQ(second.json()["plans"][0]["steps"].back()["config"], first["steps"].back()["config"]);
  EXPECT_EQ(read_file(path("net/net.weights"), SIZE_MAX), weights);
  EXPECT_EQ(hone({"jobs", "--json"}).json()["jobs"].size(), 1);

  const Json steps = hone({"profile", "net.onnx", "--json"}).json()["steps"];
  ASSERT_EQ(steps.size(), 2);
  EXPECT_EQ(steps[1]["name"], "sums");
  EXPECT_EQ(steps[1]["match"], "exact");
  EXPECT_GT(steps[1]["least_us"], 0);
  EXPECT_EQ(hone({"db", "check"}).status, 0);
}

TEST_F(CompiledModel, RunTakesAndGivesArraysByTheModelsNames) {
  save_embedder();
  const auto run_with = [&](const std::map<std::string, Values>& arrays) {
    write_file(path("x.npz"), npz_file(arrays));
    return hone({"run", "net.onnx", "--inputs", "x.npz", "--outputs", "y.npz"});
  };
  EXPECT_THAT(run_with({{"words", {2, 1}}}).err, HasSubstr("the model's inputs are: 'tokens'"));
  EXPECT_THAT(run_with({{"tokens", {2, 1, 0}}}).err, HasSubstr("has the shape 3"));
  EXPECT_THAT(run_with({{"tokens", {2, 3}}}).err, HasSubstr("not among its 3 entries"));
  EXPECT_EQ(run_with({{"tokens", {2, 0.5}}}).status, 2);
  EXPECT_FALSE(std::filesystem::exists(path("y.npz")));
  EXPECT_EQ(run_with({{"tokens", {2, 1}}}).status, 0);
  EXPECT_THAT(parse_npz(read_file(path("y.npz"), SIZE_MAX), "y.npz", 1 << 20).at("y").values,
              ElementsAre(5, 2, 3, 1));
}

TEST_F(CompiledModel, AnOperatorWithoutKernelsIsRefusedBeforeAnyTuning) {
  Initializers none;
  write_file(path("net.onnx"),
             onnx_model("(float[3,3] x) => (float y) { a = MatMul(x, x)  y = Det(a) }", none));
  const Result refused = compile({});
  EXPECT_EQ(refused.status, 2);
  EXPECT_THAT(refused.err, HasSubstr("Det"));
  EXPECT_FALSE(std::filesystem::exists(path("hone.db")));
  EXPECT_FALSE(std::filesystem::exists(path("net")));
}

}  // namespace
}  // namespace hone::test
