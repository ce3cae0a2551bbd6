// Importing ONNX models.
#include <cmath>

#include "schema/ops/conv.h"
#include "schema/ops/gemm.h"
#include "schema/ops/product/operator.h"
#include "tests/support/models.h"
#include "tests/support/support.h"

namespace hone::test {
namespace {

class Import : public testing::Test {
 protected:
  const Model& import(const std::string& graph, int opset = 13) {
    return model_ = import_model(onnx_model(graph, held_, opset), "m.onnx", options_);
  }
  std::vector<std::string> workloads(const std::string& graph, int opset = 13) {
    std::vector<std::string> texts;
    for (const ModelLayer& layer : import(graph, opset).layers)
      texts.push_back(to_text(layer.workload));
    for (const UntunedNode& node : model_.untuned) texts.push_back(node.name + ": " + node.reason);
    return texts;
  }
  // Of a 1x1 convolution of x, of 1x2x4x4, whose output c the `nodes` take to y.
  std::string epilogue(const std::string& nodes, int opset = 13) {
    held_ = {{"w", {{2, 2, 1, 1}}},
             {"three", {{}, {3}}},
             {"six", {{}, {6}}},
             {"zero", {{}, {0}}},
             {"one", {{}, {1}}},
             {"half", {{}, {0.5}}},
             {"root", {{}, {std::sqrt(2)}}},
             {"each", {{2, 1, 1}}},
             {"row", {{4}}}};
    const std::string text =
        workloads("(float[1,2,4,4] x) => (float y) { c = Conv(x, w) " + nodes + " }", opset).at(0);
    return text.find("epilogue=") == std::string::npos ? "none"
                                                       : text.substr(text.find("epilogue=") + 9);
  }
  const Values& held(const std::string& name) const { return held_.at(name).values; }

  Initializers held_;
  ModelOptions options_;
  Model model_;
};

Values ramp(size_t count, double step) {
  Values values(count);
  for (size_t i = 0; i < count; ++i) values[i] = step * static_cast<double>(i * 7 % 23) - 11 * step;
  return values;
}

constexpr double kRelative = 1e-5;
constexpr double kAbsolute = 1e-4;

void expect_close(const Values& values, const Values& expected) {
  ASSERT_EQ(values.size(), expected.size());
  for (size_t i = 0; i < values.size(); ++i)
    ASSERT_NEAR(values[i], expected[i], kAbsolute + kRelative * std::abs(expected[i])) << i;
}

TEST_F(Import, AFoldedLayerGivesWhatTheLayerAndItsBatchNormDid) {
  for (const bool transposed : {false, true}) {
    held_ = {{"w", {transposed ? Shape{4, 3, 3, 3} : Shape{6, 2, 3, 3}}},
             {"m", {{6, 1, 1}}},
             {"a", {{1, 6, 1, 1}}}};
    for (const char* name : {"b", "scale", "shift", "mean", "variance"}) held_[name] = {{6}};
    const ModelLayer layer = import(fmt::format(R"((float[1,4,5,5] x) => (float y) {{
        c = {} <group = 2, pads = [1, 1, 1, 1]> (x, w, b)
        n = BatchNormalization <epsilon = 0.25> (c, scale, shift, mean, variance)
        p = Mul(m, n)
        y = Add(p, a) }})",
                                                transposed ? "ConvTranspose" : "Conv"))
                                 .layers.at(0);
    EXPECT_THAT(layer.nodes, ElementsAre("c", "n", "p", "y"));
    const Workload plain = parse_workload(
        fmt::format("{} c=4 k=6 in=5x5 filter=3 pad=1 groups=2 layout=nchw epilogue=bias",
                    transposed ? "deconv" : "conv"));
    ASSERT_EQ(layer.workload, plain);

    const Values x = ramp(100, 0.125);
    Values expected =
        reference_results(plain,
                          {{Role::input, x}, {Role::weights, held("w")}, {Role::bias, held("b")}})
            .at(Role::output);
    for (size_t i = 0; i < expected.size(); ++i) {
      const size_t k = i / 25;
      const double normal = (expected[i] - held("mean")[k]) / std::sqrt(held("variance")[k] + 0.25);
      expected[i] = (normal * held("scale")[k] + held("shift")[k]) * held("m")[k] + held("a")[k];
    }
    expect_close(run_layer(layer, {{"x", x}}), expected);
  }
}

TEST_F(Import, AGemmTakesInItsFactorsItsFlattenAndATransposedConstant) {
  held_ = {{"w", {{2, 3}, {1, 2, 3, 4, 5, 6}}}, {"c", {{1}, {8}}}, {"b", {{2}, {-10, 1}}}};
  const ModelLayer gemm = import(R"((float[1,3,1,1] x) => (float y) {
      f = Flatten(x)
      y = Gemm <alpha = 2.0, beta = 0.5, transB = 1> (f, w, c) })")
                              .layers.at(0);
  EXPECT_THAT(gemm.nodes, ElementsAre("f", "y"));
  EXPECT_THAT(run_layer(gemm, {{"x", {1, 0, -2}}}), ElementsAre(-6, -12));

  const ModelLayer matmul = import(R"((float[2,1,3] x) => (float y) {
      t = Transpose(w)
      p = MatMul(x, t)
      s = Add(b, p)
      y = Relu(s) })")
                                .layers.at(0);
  EXPECT_EQ(to_text(matmul.workload), "gemm m=2 n=2 k=3 epilogue=bias+relu");
  EXPECT_THAT(run_layer(matmul, {{"x", {1, 1, 1, 0, 0, 4}}}), ElementsAre(0, 16, 2, 25));
}

TEST_F(Import, KnowsAnActivationHoweverItIsSpelled) {
  EXPECT_EQ(epilogue("y = Relu(c)"), "relu");
  EXPECT_EQ(epilogue("y = Clip(c, zero)"), "relu");
  EXPECT_EQ(epilogue("y = Clip(c, zero, six)"), "relu6");
  EXPECT_EQ(epilogue("y = Clip <min = 0.0, max = 6.0> (c)", 9), "relu6");
  EXPECT_EQ(epilogue("s = Sigmoid(c) y = Mul(c, s)"), "silu");
  EXPECT_EQ(epilogue("a = Add(c, three) b = Clip(a, zero, six) m = Mul(c, b) y = Div(m, six)"),
            "hardswish");
  EXPECT_EQ(epilogue("d = Div(c, root) e = Erf(d) a = Add(e, one) m = Mul(c, a) y = Mul(m, half)"),
            "gelu");
  EXPECT_EQ(epilogue("y = Gelu(c)", 20), "gelu");
  EXPECT_EQ(epilogue("y = Gelu <approximate = \"tanh\"> (c)", 20), "none");
  EXPECT_EQ(epilogue("y = Clip(c, zero, three)"), "none");
  EXPECT_EQ(epilogue("y = HardSigmoid(c)"), "none");
}

TEST_F(Import, FusesNothingWhoseValueAnotherNodeReads) {
  EXPECT_EQ(epilogue("b = Add(c, each) s = Add(x, b) y = Relu(s)"), "bias+add+relu");
  EXPECT_EQ(epilogue("r = Relu(c) y = Sub(r, c)"), "none");
  EXPECT_EQ(epilogue("y = Add(c, each) r = Relu(y)"), "bias");
  EXPECT_EQ(epilogue("y = Add(c, c)"), "none");
  EXPECT_EQ(epilogue("y = Add(c, row)"), "none");
  EXPECT_EQ(epilogue("y = Sub(each, c)"), "none");
  EXPECT_EQ(epilogue("r = Relu(c) y = Add(r, each)"), "relu");
  EXPECT_THAT(model_.others, ElementsAre(std::pair("Add", 1)));

  epilogue("d = Conv(x, w) y = Add(c, d)");
  EXPECT_THAT(model_.layers.at(0).nodes, ElementsAre("c"));
  EXPECT_EQ(model_.layers.at(1).operands.at(Role::residual).value, "c");
}

TEST_F(Import, AbsorbsAPadOfZerosAndResolvesAutoPad) {
  held_ = {{"w", {{4, 2, 3, 3}}}};
  const auto padded = [&](const char* mode) {
    return workloads(fmt::format(
        R"((float[1,2,8,8] x) => (float y) <int64[8] pads = {{0, 0, 0, 1, 0, 0, 1, 2}}> {{
        p = Pad <mode = "{}"> (x, pads)
        y = Conv(p, w) }})",
        mode));
  };
  EXPECT_THAT(padded("constant"),
              ElementsAre("conv c=2 k=4 in=8x8 filter=3x3 pad=0:1x1:2 layout=nchw"));
  EXPECT_EQ(model_.layers[0].operands.at(Role::input).value, "x");
  EXPECT_THAT(padded("reflect"), ElementsAre("conv c=2 k=4 in=9x11 filter=3x3 layout=nchw"));
  EXPECT_THAT(
      workloads(
          R"((float[1,2,8,8] x) => (float y) { y = Conv <auto_pad = "SAME_LOWER", strides = [2, 2]> (x, w) })"),
      ElementsAre(
          to_text(parse_workload("conv c=2 k=4 in=8x8 filter=3 stride=2 pad=1:0 layout=nchw"))));
}

TEST_F(Import, AbsorbsAPadThatListsOnlySomeAxes) {
  held_ = {{"w", {{4, 2, 3, 3}}}, {"zero", {{}, {0}}}};
  EXPECT_THAT(
      workloads(R"((float[1,2,8,8] x) => (float y) <int64[2] pads = {1, 2}, int64[1] axes = {-1}> {
      p = Pad(x, pads, zero, axes)
      y = Conv(p, w) })",
                18),
      ElementsAre(to_text(parse_workload("conv c=2 k=4 in=8x8 filter=3 pad=0x1:2 layout=nchw"))));
}

TEST_F(Import, FollowsComputedSizesAndTheFormsOfLaterOpsets) {
  held_ = {{"w", {{3, 5}}}};
  EXPECT_THAT(
      workloads(
          R"((float[2,7,6,6] x) => (float y) <int64[1] zero = {0}, int64[1] rest = {-1}, int64[1] last = {3}> {
      a, b = Split <axis = 1, num_outputs = 2> (x)
      p = AveragePool <kernel_shape = [2, 2], dilations = [2, 2], strides = [2, 2], ceil_mode = 1> (b)
      r = ReduceMean <keepdims = 0> (p, rest)
      m = Mish(r)
      s = Shape(m)
      n = Gather(s, zero)
      t = Concat <axis = 0> (n, rest, last)
      f = Reshape(m, t)
      y = MatMul(f, w) })",
          24),
      ElementsAre("gemm m=6 n=5 k=3"));
}

TEST_F(Import, AnInputThatIsLeftOutAtTheEndDoesNotCount) {
  held_ = {{"w", {{4, 2, 1, 1}}}, {"twice", {{4}, {1, 1, 2, 2}}}};
  std::string bytes = onnx_model(
      "(float[1,2,3,3] x) => (float y) { r = Resize(x, twice, twice, QQ) y = Conv(r, w) }", held_);
  // The text syntax cannot leave one out. This makes it an empty input and an empty name.
  bytes.replace(bytes.find("\x0a\x02QQ"), 4, std::string("\x0a\x00\x1a\x00", 4));
  EXPECT_EQ(import_model(bytes, "m.onnx", {}).layers.at(0).workload.get<Conv>().in_pixels(), 36);
}

TEST_F(Import, ConstantWeightsAreRepeatedOverTheBatchAxesThatTheyLack) {
  held_ = {{"w", {{2, 1, 1}, {10, 100}}}};
  const ModelLayer layer =
      import("(float[2,2,1,1] x) => (float y) { y = MatMul(x, w) }").layers.at(0);
  EXPECT_THAT(run_layer(layer, {{"x", {1, 2, 3, 4}}}), ElementsAre(10, 200, 30, 400));
  EXPECT_THAT(import("(float[1,1] x) => (float y) { y = MatMul(x, w) }").layers.at(0).caveat,
              HasSubstr("repeats the inputs"));
}

TEST_F(Import, ADynamicBatchIsOneAndOtherSizesMustBeGiven) {
  held_ = {{"w", {{4, 2, 1, 1}}}};
  const std::string graph = "(float[batch,2,height,?] x) => (float y) { y = Conv(x, w) }";
  EXPECT_THAT(error_of([&] { import(graph); }),
              HasSubstr("give them with --input-shape x=1x2xNxN"));
  const std::string named = "(float[batch,2,side,side] x) => (float y) { y = Conv(x, w) }";
  EXPECT_THAT(error_of([&] { import(named); }), HasSubstr("--dim side=N"));
  options_.sizes = {{"side", 9}};
  EXPECT_THAT(workloads(named), ElementsAre("conv c=2 k=4 in=9x9 filter=1x1 layout=nchw"));
  EXPECT_THAT(model_.notes, ElementsAre(HasSubstr("taken as 1; --dim batch=N")));
  EXPECT_THAT(error_of([&] { import(graph); }),
              HasSubstr("--dim names 'side', but the model's named sizes are: batch, height"));
  options_ = {{.input_shapes = {{"x", {3, 2, 5, 6}}}}, Layout::nhwc, DataType::f16};
  EXPECT_THAT(workloads(graph), ElementsAre("conv n=3 c=2 k=4 in=5x6 filter=1x1 dtype=f16"));
}

TEST_F(Import, ListsWhatItCannotTuneWithTheReason) {
  held_ = {{"w", {{4, 4}}}};
  EXPECT_THAT(
      workloads(R"((float[4,4] x, double[4,4] d) => (float y) {
      wide = MatMul(d, d)
      sum = Einsum <equation = "ij,jk->ik"> (x, w)
      odd = NonZero(x)
      y = MatMul(odd, w)
      z = MatMul(x, x) })"),
      ElementsAre("gemm m=4 n=4 k=4 weights=dynamic", HasSubstr("wide: Hone has no kernels for"),
                  HasSubstr("sum: Hone has no workload"),
                  HasSubstr("y: shapes are lost at the NonZero node 'odd'")));
}

TEST_F(Import, QuantiseDequantisePairsAndQLinearNodesGiveOneIntegerLayer) {
  held_ = {{"w", {{2, 2, 1, 1}, {3, -1, 2, 4}, Element::s8}},
           {"ws", {{2}, {0.5, 0.25}}},
           {"wz", {{2}, {0, 0}, Element::s8}},
           {"xs", {{}, {0.5}}},
           {"xz", {{}, {10}, Element::u8}},
           {"ys", {{}, {0.25}}},
           {"yz", {{}, {100}, Element::u8}},
           {"real", {{2}, {1, -0.5}}},
           {"steps", {{2}, {4, -4}, Element::s32}}};
  for (const char* nodes : {R"(dx = DequantizeLinear(x, xs, xz)
                              dw = DequantizeLinear <axis = 0> (w, ws, wz)
                              c = Conv(dx, dw, real)
                              y = QuantizeLinear(c, ys, yz))",
                            "y = QLinearConv(x, xs, xz, w, ws, wz, ys, yz, steps)"}) {
    EXPECT_THAT(workloads(fmt::format("(uint8[1,2,1,1] x) => (uint8 y) {{ {} }}", nodes)),
                ElementsAre("conv c=2 k=2 in=1x1 filter=1x1 layout=nchw dtype=u8s8 out=u8 "
                            "quant=channel epilogue=bias"));
    EXPECT_THAT(model_.others, testing::IsEmpty());
    // The input stands for 2 and -3, so the outputs for 5.5 and -2.5.
    EXPECT_THAT(run_layer(model_.layers.at(0), {{"x", {14, 4}}}), ElementsAre(122, 90));
  }
}

TEST_F(Import, QuantisingInLaterOpsetsIsFollowed) {
  held_ = {{"w", {{2, 2}, {1, 2, 3, 4}, Element::s8}},
           {"s", {{}, {0.01}}},
           {"blocks", {{1, 2}, {10, 100}}},
           {"mask", {{2}, {0, -1e9}}}};
  const auto layer = [&](const std::string& nodes) {
    return import("(int8[1,2] x) => (float y) { dx = DequantizeLinear(x, s) " + nodes + " }", 21)
        .layers.at(0);
  };
  const std::string product = "dw = DequantizeLinear(w, s) p = MatMul(dx, dw) ";
  EXPECT_EQ(layer(product + "y = QuantizeLinear <output_dtype = 3> (p, s)").workload.out,
            Element::s8);
  EXPECT_FALSE(layer(product + "y = Add(p, mask)").workload.epilogue.bias);
  EXPECT_THAT(
      layer("dw = DequantizeLinear <axis = 0, block_size = 2> (w, blocks) y = MatMul(dx, dw)")
          .operands.at(Role::weights)
          .data(),
      ElementsAre(10, 200, 30, 400));
}

TEST_F(Import, SizesThatAreAllCalledByAQuestionMarkAreNotEqual) {
  held_ = {{"w", {{4, 2, 1}}}};
  std::string bytes = onnx_model("(float[Q,2,Q] x) => (float y) { y = Conv(x, w) }", held_);
  for (int i = 0; i < 2; ++i) bytes.replace(bytes.find("\x12\x01Q"), 3, "\x12\x01?");
  EXPECT_THAT(error_of([&] { import_model(bytes, "m.onnx", {}); }),
              HasSubstr("with --input-shape x=1x2xN"));
}

TEST_F(Import, NeedsExternalWeightsOnlyWhenTheyAreAskedFor) {
  const ScratchFolder folder;
  const auto weights_from = [&](const std::string& file) {
    held_ = {{"w", {{1, 1}, {}, Element::f32, file}}};
    model_ = import_model(onnx_model("(float[1,1] x) => (float y) { y = MatMul(x, w) }", held_),
                          folder.path() / "m.onnx", {});
    return model_.layers.at(0).operands.at(Role::weights).data;
  };
  EXPECT_THAT(error_of(weights_from("w.bin")), HasSubstr("cannot read its file"));
  EXPECT_THAT(error_of(weights_from("a/../../w.bin")), HasSubstr("not within the model's folder"));
  write_file(folder.path() / "w.bin", std::string("\0\0\x40\x40", 4));
  EXPECT_THAT(weights_from("w.bin")(), ElementsAre(3));
}

TEST_F(Import, SurvivesMalformedNodesThatOnnxsRulesDoNot) {
  EXPECT_THAT(workloads(R"((float[2,2] x, int64[1] i, float[1] v) => (float y) {
      a = GatherND <batch_dims = -9> (x, i)
      b, mean = LayerNormalization <axis = -9> (x, v)
      c = MaxUnpool <kernel_shape = [2]> (v, i)
      d = STFT(v, i)
      y = MatMul(a, x) })",
                        17),
              ElementsAre(HasSubstr("its batch_dims is -9")));
}

TEST_F(Import, RefusesAModelThatIsCutShortOrTooOld) {
  held_ = {{"w", {{4, 4}}}};
  const std::string graph = "(float[4,4] x) => (float y) { y = MatMul(x, w) }";
  const std::string bytes = onnx_model(graph, held_);
  for (size_t size = 0; size < bytes.size(); ++size)
    EXPECT_THAT(error_of([&] { import_model(bytes.substr(0, size), "m.onnx", {}); }),
                HasSubstr("cut short"))
        << size;
  EXPECT_THAT(error_of([&] { import(graph, 6); }), HasSubstr("m.onnx: its opset is 6"));
}

}  // namespace
}  // namespace hone::test
