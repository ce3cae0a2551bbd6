// Integer results are exact, or refused, in each way that a kernel is deployed.
#include "client/import/npy.h"
#include "kernels/runtime/discovery.h"
#include "kernels/runtime/tensors.h"
#include "tests/support/arrays.h"
#include "tests/support/deployment.h"

namespace hone::test {
namespace {

using Bytes8 = std::vector<int8_t>;
using Refusals = ProgramTest;

constexpr const char* kLongSum = "gemm m=1 n=1 k=70000 dtype=u8s8 out=f32";

// The message of hone_pack, or "" if it takes the constants.
std::string refusal_of(const char* workload, const std::vector<const void*>& constants) {
  const auto kernel = load_from(open_snapshot(nullptr), workload);
  std::vector<DLTensor> tensors;
  tensors.reserve(constants.size());
  for (const void* data : constants)
    tensors.push_back(view(kernel, HONE_CONSTANT, tensors.size(), data));
  return pack(kernel, tensors) ? "" : hone_last_error();
}

TEST_F(Refusals, ASumThatCouldWrapIsRefusedAndOneThatCannotIsExact) {
  write_file(path("x.npy"), npy_file({1, 70000}, Values(70000, 255), Element::u8));
  const auto run_with = [&](double weight, const std::string& workload, const char* target) {
    write_file(path("w.npy"), npy_file({70000, 1}, Values(70000, weight), Element::s8));
    return hone({"run", workload, "--input", "x.npy", "--weights", "w.npy", "--output", "y.npy",
                 "--target", target});
  };
  const auto result = [&] { return parse_npy(read_file(path("y.npy"), SIZE_MAX), "y").values; };
  for (const char* target : {"cpu", "opencl"}) {
    if (target != std::string("cpu") && devices_if_any(TargetChoice{target}.backend()).empty())
      continue;
    EXPECT_THAT(run_with(127, kLongSum, target).err, HasSubstr("beyond int32"));
    EXPECT_EQ(run_with(120, kLongSum, target).status, 0);
    EXPECT_THAT(result(), ElementsAre(static_cast<float>(255.0 * 120 * 70000)));
  }
  EXPECT_EQ(run_with(127, "gemm m=1 n=1 k=70000 dtype=u8s8", "cpu").status, 0);
  EXPECT_THAT(result(), ElementsAre(255.0 * 127 * 70000 - 0x1p32));
}

TEST_F(Refusals, LibhoneCountsTheWeightsAndTheBias) {
  EXPECT_THAT(refusal_of(kLongSum, {Bytes8(70000, 127).data()}), HasSubstr("beyond int32"));
  EXPECT_EQ(refusal_of(kLongSum, {Bytes8(70000, 120).data()}), "");
  EXPECT_THAT(refusal_of("gemm m=1 n=1 k=70000 dtype=u8s8 out=f32 weights=dynamic", {}),
              HasSubstr("beyond int32"));

  const char* biased = "gemm m=1 n=1 k=2 dtype=u8s8 out=f32 epilogue=bias";
  const Bytes8 weights = {3, -5};
  for (const int32_t edge : {INT32_MAX - 3 * 255, INT32_MIN + 5 * 255}) {
    const int32_t beyond = edge + (edge > 0 ? 1 : -1);
    EXPECT_EQ(refusal_of(biased, {weights.data(), &edge}), "");
    EXPECT_THAT(refusal_of(biased, {weights.data(), &beyond}), HasSubstr("beyond int32"));
  }
}

TEST_F(Refusals, LibhoneChecksEveryScale) {
  const int8_t one = 1;
  const float fine = 0.5;
  const auto with = [&](float x_scale, float w_scale, float y_scale) {
    return refusal_of("gemm m=1 n=1 k=1 dtype=u8s8 out=s8 quant=tensor",
                      {&one, &x_scale, &one, &w_scale, &one, &y_scale, &one});
  };
  EXPECT_EQ(with(fine, fine, fine), "");
  for (const float bad : {0.0F, -1.0F, NAN, INFINITY}) {
    for (const std::string& refusal :
         {with(bad, fine, fine), with(fine, bad, fine), with(fine, fine, bad)})
      EXPECT_THAT(refusal, HasSubstr("positive, finite"));
  }
  EXPECT_THAT(with(1e20, 1e10, 1e-20), HasSubstr("overflow float32"));
}

TEST_F(Refusals, AnExportSaysWhatItRefusesAndGivesNoPlausibleResult) {
  hone({"export", kLongSum, "gemm m=1 n=1 k=2 b=nk dtype=s8s8 quant=minmax epilogue=bias", "--name",
        "net", "--out", "out", "--json"})
      .json();
  succeed({"gcc", "-std=c11", "-Wall", "-Werror", source_path("tests/client/refusals_user.c"),
           "-Iout", "-Lout", "-lnet", "-Wl,-rpath," + path("out").string(), "-o", "user"});
  EXPECT_THAT(split(trim(run({path("user")}).out), '\n'),
              ElementsAre(HasSubstr("beyond int32"), "refused 1, NaN 1", "success",
                          HasSubstr("the bias would take over half"), "NaN 1", "success", "-79"));
}

}  // namespace
}  // namespace hone::test
