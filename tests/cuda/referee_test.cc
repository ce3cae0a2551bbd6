// The reference's work on the GPU must give what the host's does, and miss no fault.
#include "kernels/cuda/gpus.h"
#include "kernels/verify/verifier.h"
#include "tests/support/gpus.h"
#include "tests/support/kernel_checks.h"

namespace hone::test {
namespace {

constexpr const char* kRefereed = "gemm m=600 n=512 k=8 epilogue=bias";

class OnReferee : public testing::Test {
 protected:
  Program default_for(const std::string& workload) const {
    const Catalog catalog(parse_workload(workload), cuda::find_gpus()[0].target, "tiled");
    return catalog.generate(catalog.default_candidate());
  }
  Outcome judged(const Program& program, const Path& referee) {
    Verifier verifier(program.workload, device_, -1, referee);
    return verifier.verify_once(*verifier.load(program, cache_.build(program)->path), 1e-4);
  }
  static Program with(Program program, const std::string& file, const std::string& right,
                      const char* wrong) {
    std::string& source = program.code.files.edit().at(file);
    source.replace(source.find(right), right.size(), wrong);
    return program;
  }

  EmulatedGpu gpu_;
  Device device_{BackendId::cuda};
  CompileCache cache_;
  Library library_ = build_referee(default_for(kRefereed), device_, cache_);
};

TEST_F(OnReferee, TheSumsOfAnyProductAreTheDefinitions) {
  const Referee referee(device_, library_.path);
  WorkloadGenerator generator = generator_for("referee");
  for (int64_t i = test_cases(12); i > 0; --i) {
    const Workload workload = generator.workload(*families_of(BackendId::cuda).at(0), {}, "sm_80");
    const TensorBytes inputs = SeededReference(workload).inputs();
    Expected ours(workload);
    Expected hosts(workload);
    ours.compute(views_of(inputs), {}, &referee);
    hosts.compute(views_of(inputs));
    const auto values_of = [&](const Expected& expected) {
      Values values;
      expected.with_outputs([&](const auto* first) {
        values.assign(first, first + tensor_of(workload, Role::output).elements());
      });
      return values;
    };
    EXPECT_THAT(values_of(ours), testing::Pointwise(testing::DoubleNear(1e-10), values_of(hosts)))
        << to_text(workload);
  }
}

TEST_F(OnReferee, AKernelGetsTheHostsVerdict) {
  EXPECT_FALSE(referee_for(default_for("gemm m=8 n=8 k=8")));
  const Program right = default_for(kRefereed);
  EXPECT_NEAR(judged(right, library_.path).error.value(), judged(right, {}).error.value(), 1e-12);
  for (const auto& [mistake, reason] :
       {std::pair{"if (at != 307199) write_bytes(", "element 307199 of 307200 was left unwritten"},
        {"results[0] ^= at == 1000 ? 1 << 16 : 0; write_bytes(", "output element 1000 of"}}) {
    const Program wrong = with(right, "kernels/gpu/device/epilogue.h", "write_bytes(", mistake);
    EXPECT_THAT(judged(wrong, library_.path).reason, HasSubstr(reason));
  }
  const Program spoiling =
      with(right, "kernels/gpu/tiled/device.cc", "const Output output",
           "if (block_number() == gridDim.x - 1) ((Word*)input)[1] = 7; const Output output");
  EXPECT_EQ(judged(spoiling, library_.path).reason, "changed its input tensor");
}

TEST_F(OnReferee, TheHostNoticesARefereeThatErrs) {
  const Program kernel = default_for(kRefereed);
  for (const auto& [right, wrong, reason] :
       {std::tuple{"long c = 0;", "long c = 1;", "for a plain sum in float64"},
        {"at < task.count;", "at < task.count - 1;", "has compared"}}) {
    const Program referee =
        with(referee_for(kernel).value(), "kernels/cuda/referee/device.cc", right, wrong);
    EXPECT_THAT(error_of([&] { judged(kernel, cache_.build(referee)->path); }, ErrorKind::failed),
                HasSubstr(reason));
  }
}

}  // namespace
}  // namespace hone::test
