// `hone run` and `hone export`.
#include <cmath>

#include "client/import/npy.h"
#include "tests/support/arrays.h"
#include "tests/support/programs.h"

namespace hone::test {
namespace {

class Deploy : public ProgramTest {
 protected:
  void save(const std::string& name, const Shape& shape, const Values& values,
            Element element = Element::f32) const {
    write_file(path(name), npy_file(shape, values, element));
  }
  Result run_on_files(const std::string& workload, Arguments more = {}) const {
    more.insert(more.begin(),
                {"run", workload, "--input", "x.npy", "--weights", "w.npy", "--output", "y.npy"});
    return hone(more);
  }
  Array load(const std::string& name) const {
    return parse_npy(read_file(path(name), SIZE_MAX), name);
  }

  void expect_users_program_works(const std::string& library_folder) const {
    succeed({"gcc", "-std=c11", "-Wall", "-Werror", source_path("tests/end_to_end/export_user.c"),
             "-Iout", "-L" + library_folder, "-lnet", "-Wl,-rpath," + library_folder, "-pthread",
             "-o", "user"});
    EXPECT_EQ(run({path("user")}).out, "ok ok ok ok 12 23\nbits 3 minmax -79 -79 1\n");
  }
};

TEST_F(Deploy, RunComputesTheUsersArrays) {
  save("a.npy", {2, 3}, {1, 2, 3, 4, 5, 6});
  save("b.npy", {2, 3}, {1, 0, -1, 1, 1, 1});
  save("bias.npy", {2}, {1, -4});
  save("r.npy", {2, 2}, {0, 0, 3, 0});
  const Arguments command = {"run",       "gemm m=2 n=2 k=3 b=nk epilogue=bias+add+relu6",
                             "--input",   "a.npy",
                             "--weights", "b.npy",
                             "--bias",    "bias.npy",
                             "--output",  "y.npy",
                             "--add",     "r.npy"};
  EXPECT_THAT(hone({command.begin(), command.end() - 2}).err,
              HasSubstr("needs --add, of shape 2x2"));
  EXPECT_EQ(hone(command).status, 0);
  EXPECT_THAT(load("y.npy").shape, ElementsAre(2, 2));
  EXPECT_THAT(load("y.npy").values, ElementsAre(0, 2, 2, 6));

  save("a.npy", {3, 2}, {1, 2, 3, 4, 5, 6});
  const Result transposed = hone(command);
  EXPECT_EQ(transposed.status, 2);
  EXPECT_THAT(transposed.err,
              testing::ContainsRegex("--input a.npy has the shape 3x2, .* needs 2x3"));
}

TEST_F(Deploy, APartialSetTakesTheNearestConfigOfAFamilyWithThatKnob) {
  save("x.npy", {1, 3, 3, 1}, {1, 2, 3, 4, 5, 6, 7, 8, 9});
  save("w.npy", {1, 1, 3, 3}, {0, 0, 0, 0, 1, 10, 0, 0, 0});
  const auto run_with = [&](const char* setting) {
    return run_on_files("conv c=1 k=1 in=3x3 filter=3 pad=1", {"--set", setting, "--json"});
  };
  for (const auto& [setting, family] :
       {std::pair{"tile=6", "winograd"}, {"loop_order=columns_outer", "direct"}}) {
    EXPECT_EQ(run_with(setting).json()["family"], family);
    EXPECT_THAT(load("y.npy").values, testing::Pointwise(testing::DoubleNear(1e-3),
                                                         Values{21, 32, 3, 54, 65, 6, 87, 98, 9}));
  }
  EXPECT_EQ(run_with("tile=9").status, 2);
}

// From a bug report against PyTorch.
TEST_F(Deploy, AGroupSeesOnlyItsOwnInputs) {
  save("x.npy", {1, 1, 1, 4}, {0, 0, 0, 1});
  save("w.npy", {16, 2, 1, 1}, Values(32, 1));
  for (const char* family : {"direct", "grouped"}) {
    EXPECT_EQ(run_on_files("conv c=4 k=16 in=1x1 filter=1x1 groups=2", {"--family", family}).status,
              0);
    EXPECT_THAT(load("y.npy").values, ElementsAre(0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 1, 1, 1));
  }
}

TEST_F(Deploy, RunKeepsEachTypeAndRejectsWhatItCannotHold) {
  save("x.npy", {1, 4}, Values(4, 255), Element::u8);
  save("w.npy", {4, 1}, Values(4, -128), Element::s8);
  for (const auto& [dtype, type, sum] : {std::tuple{"u8s8", "int32", -130560.0},
                                         {"bf16", "float32", -130560.0},
                                         {"f16", "float16", -HUGE_VAL}}) {
    EXPECT_EQ(run_on_files(std::string("gemm m=1 n=1 k=4 dtype=") + dtype).status, 0);
    EXPECT_EQ(load("y.npy").type, type);
    EXPECT_THAT(load("y.npy").values, ElementsAre(sum));
  }
  EXPECT_THAT(
      run_on_files("gemm m=1 n=1 k=4 dtype=s8s8").err,
      HasSubstr("--input x.npy has 255 at element 0, but s8 holds whole numbers from -128 to 127"));
  EXPECT_THAT(run_on_files("gemm m=1 n=1 k=4 dtype=b1").err, HasSubstr("from 0 to 1"));
}

TEST_F(Deploy, RunTakesScalesAndZeroPoints) {
  save("x.npy", {2, 1}, {13, 255}, Element::u8);
  save("w.npy", {1, 2}, {3, -3}, Element::s8);
  const auto run_with = [&](const std::map<std::string, Values>& arrays) {
    write_file(path("q.npz"), npz_file(arrays));
    return run_on_files("gemm m=2 n=2 k=1 dtype=u8s8 out=u8 quant=channel", {"--quant", "q.npz"});
  };
  EXPECT_EQ(run_with({{"x_scale", {1}},
                      {"x_zero_point", {10}},
                      {"w_scale", {1, 2}},
                      {"y_scale", {2}},
                      {"y_zero_point", {101}}})
                .status,
            0);
  EXPECT_THAT(load("y.npy").values, ElementsAre(105, 92, 255, 0));

  EXPECT_THAT(run_with({{"x_scale", {1}}, {"w_scale", {1}}}).err, HasSubstr("q.npz lacks y_scale"));
  EXPECT_THAT(run_with({{"x_zeropoint", {1}}}).err, HasSubstr("has 'x_zeropoint', which"));
  EXPECT_THAT(run_with({{"x_scale", {0}}}).err,
              HasSubstr("x_scale in q.npz is 0, but must be a positive number"));
  EXPECT_THAT(run_with({{"x_scale", {1}}, {"w_scale", {1, 2, 3}}}).err,
              HasSubstr("one for each of 2 channels"));
  EXPECT_THAT(run_with({{"x_scale", {1}}, {"w_scale", {1}}, {"y_scale", {1e-40}}}).err,
              HasSubstr("overflow float32"));
  EXPECT_THAT(run_on_files("gemm m=2 n=2 k=1 dtype=u8s8 out=f32 quant=tensor").err,
              HasSubstr("needs --quant"));

  // A residual with a scale of its own does not take the output's zero point.
  save("r.npy", {2, 2}, {0, 50, 0, 0}, Element::u8);
  write_file(path("q.npz"), npz_file({{"x_scale", {1}},
                                      {"w_scale", {1}},
                                      {"y_scale", {1}},
                                      {"y_zero_point", {10}},
                                      {"add_scale", {2}}}));
  run_on_files("gemm m=2 n=2 k=1 dtype=u8s8 out=u8 quant=tensor epilogue=add",
               {"--quant", "q.npz", "--add", "r.npy"});
  EXPECT_THAT(load("y.npy").values, ElementsAre(49, 71, 255, 0));
}

TEST_F(Deploy, MinmaxFlattensItsDataAndGivesTheOutputsRange) {
  save("x.npy", {2, 2, 2}, {1, 2, 3, 4, -1, -2, -3, -5}, Element::s8);
  save("w.npy", {1, 4}, {1, 1, 1, 100}, Element::s8);
  write_file(path("q.npz"), npz_file({{"min_data", {-63.5}},
                                      {"max_data", {1}},
                                      {"min_weight", {0}},
                                      {"max_weight", {31.75}}}));
  const Json json =
      run_on_files("gemm m=2 n=1 k=4 b=nk dtype=s8s8 quant=minmax", {"--quant", "q.npz", "--json"})
          .json();
  EXPECT_THAT(load("y.npy").values, ElementsAre(406, -506));
  EXPECT_EQ(json["min_output"], -0x1p28);
  EXPECT_EQ(json["max_output"], 0x1p28);

  save("b.npy", {1}, {100}, Element::s8);
  for (const auto& [most, fault] :
       {std::pair{-1.0, "min_data is above max_data"}, {0.0, "the bias would take over half"}}) {
    write_file(path("q.npz"), npz_file({{"min_data", {0}},
                                        {"max_data", {most}},
                                        {"min_weight", {0}},
                                        {"max_weight", {1}},
                                        {"min_bias", {0}},
                                        {"max_bias", {1}}}));
    EXPECT_THAT(run_on_files("gemm m=2 n=1 k=4 b=nk dtype=s8s8 quant=minmax epilogue=bias",
                             {"--quant", "q.npz", "--bias", "b.npy"})
                    .err,
                HasSubstr(fault));
  }
}

TEST_F(Deploy, AnExportServesACProgramAsBuiltAndWhenRebuiltFromItsSources) {
  const Json manifest =
      hone({"export", "gemm m=96 n=160 k=200 epilogue=bias+add+relu",
            "conv c=1 k=1 in=3 filter=2 weights=dynamic", "gemm m=1 n=1 k=9 b=nk dtype=b1",
            "gemm m=1 n=1 k=2 b=nk dtype=s8s8 quant=minmax epilogue=bias", "--name", "net", "--out",
            "out", "--json"})
          .json();
  EXPECT_EQ(manifest, Json::parse(read_file(path("out/manifest.json"), SIZE_MAX)));
  EXPECT_EQ(manifest["kernels"][1]["inputs"][1]["role"], "weights");
  expect_users_program_works(path("out"));
  succeed({"cmake", "-S", "out", "-B", "rebuilt", "-G", "Ninja"});
  succeed({"cmake", "--build", "rebuilt"});
  expect_users_program_works(path("rebuilt"));
}

TEST_F(Deploy, AnExportReplacesOnlyItself) {
  const auto export_as = [&](const char* name, const char* folder) {
    return hone({"export", "gemm m=1 n=1 k=1", "--name", name, "--out", folder}).status;
  };
  EXPECT_EQ(export_as("one", "out"), 0);
  EXPECT_THAT(read_file(path("out/one.h"), SIZE_MAX), HasSubstr("int one_run("));
  EXPECT_EQ(export_as("one", "out"), 0);
  EXPECT_EQ(export_as("two", "out"), 2);
  EXPECT_EQ(export_as("not-c", "elsewhere"), 2);
  write_file(path("CMakeLists.txt"), "mine");
  EXPECT_EQ(export_as("one", "."), 2);
  EXPECT_EQ(read_file(path("CMakeLists.txt"), 100), "mine");
}

TEST_F(Deploy, AKernelThatFailsItsCheckIsNotExported) {
  const Result result = hone(
      {"export", "gemm m=9 n=9 k=99", "--name", "net", "--out", "out", "--max-error", "1e-12"});
  EXPECT_EQ(result.status, 1);
  EXPECT_THAT(result.err, HasSubstr("failed its check"));
  EXPECT_FALSE(std::filesystem::exists(path("out")));
}

}  // namespace
}  // namespace hone::test
