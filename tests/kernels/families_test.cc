// Holds the real kernels, compiled and run here, to the reference.
#include <random>
#include <set>

#include "client/inputs.h"
#include "kernels/catalog.h"
#include "kernels/cpu/compile_cache.h"
#include "kernels/cpu/host.h"
#include "kernels/cpu/isa.h"
#include "kernels/cpu/verifier.h"
#include "tests/support/support.h"

namespace hone::test {
namespace {

int64_t setting(const char* variable, int64_t fallback) {
  return parse_integer(environment_variable(variable).value_or("")).value_or(fallback);
}

void expect_right(const Catalog& catalog, const Candidate& candidate, cpu::CompileCache& cache) {
  const Program program = catalog.generate(candidate);
  // Printed ahead, since a wrong kernel may crash the test.
  fmt::print("{}: {} {}\n", to_text(program.workload), candidate.family, to_text(candidate.config));
  std::fflush(stdout);
  cpu::Verifier verifier(program.workload);
  cpu::Kernel kernel(program, cache.build(program.code)->path, verifier.tensors());
  const Outcome outcome = verifier.verify(kernel, kDefaultMaxError);
  EXPECT_TRUE(outcome.ok()) << outcome.reason;
}

class Dice {
 public:
  explicit Dice(uint64_t seed) : random_(seed) {}

  uint64_t any() { return random_(); }
  int64_t from(int64_t least, int64_t most) {
    return least + static_cast<int64_t>(any() % (most - least + 1));
  }
  std::string pick(const std::vector<std::string>& options) {
    return options[any() % options.size()];
  }

  // Tiny, at or beside a multiple of a vector, or anything up to `most`.
  int64_t size(int64_t most) {
    const int64_t kind = from(0, 3);
    if (kind == 0) return from(1, 4);
    return kind == 1 ? std::max<int64_t>(1, 16 * from(0, most / 16) + from(-1, 1)) : from(1, most);
  }

  // Mostly the kinds that the narrower families serve. It may be invalid.
  std::string workload() {
    std::string text = from(0, 4) == 0 ? gemm() : conv();
    text += " weights=" + pick({"const", "const", "dynamic"});
    return text +
           " epilogue=" + pick({"none", "bias", "relu", "add", "bias+relu6", "bias+add+relu"});
  }

 private:
  std::string key(const char* name, int64_t value) { return fmt::format(" {}={}", name, value); }

  std::string gemm() {
    std::string text = "gemm" + key("m", size(70));
    text += key("n", size(150));
    text += key("k", size(300));
    text += key("batch", from(0, 2) == 0 ? from(2, 3) : 1);
    text += " a=" + pick({"mk", "km"});
    return text + " b=" + pick({"kn", "nk"});
  }

  std::string conv() {
    const int64_t kind = from(0, 5);  // 0 is 3x3, 1 is pointwise, and the rest are general.
    const int64_t rank = kind == 0 ? 2 : from(1, 3);
    const auto axes = [&](const char* name, int64_t least, int64_t most) {
      std::vector<std::string> values(rank);
      for (std::string& value : values) {
        value = std::to_string(from(least, most));
        if (name == std::string_view("pad")) value += ":" + std::to_string(from(least, most));
      }
      return fmt::format(" {}={}", name, join(values, "x"));
    };
    const bool transposed = kind == 2;
    const int64_t groups = kind > 1 && from(0, 2) == 0 ? from(2, 5) : 1;
    std::string text =
        (transposed ? "deconv" : "conv") + key("n", from(1, 2)) + key("groups", groups);
    text += key("c", groups * size(130 / groups));
    text += key("k", groups * size(100 / groups));
    text += axes("in", 1, rank == 1 ? 90 : rank == 2 ? 24 : 8);
    text += " layout=" + pick({"nhwc", "nchw"});
    if (kind == 1) return text + " filter=1";
    if (from(0, 3) > 0) text += axes("pad", 0, 3);
    if (kind == 0) return text + " filter=3";
    text += axes("filter", 1, rank == 3 ? 3 : 5);
    text += axes("stride", 1, 3);
    if (from(0, 1) == 0) text += axes("dilation", 1, 3);
    return transposed && from(0, 1) == 0 ? text + axes("output_pad", 0, 1) : text;
  }

  std::mt19937_64 random_;
};

Workload served_workload(const Family& family, Dice& dice) {
  while (true) {
    try {
      Workload workload = parse_workload(dice.workload());
      if (!family.refusal(workload)) return workload;
    } catch (const Error&) {
      // Its output is empty, say. Roll again.
    }
  }
}

std::optional<Target> host_target(const std::string& isa) {
  for (const Target& target : cpu::host_targets()) {
    if (target.isa == isa) return target;
  }
  return std::nullopt;
}

using RandomKernels = testing::TestWithParam<std::tuple<const Family*, cpu::Isa>>;

TEST_P(RandomKernels, MatchTheReference) {
  const auto& [family, isa] = GetParam();
  const std::optional<Target> host = host_target(isa.name);
  if (!host) GTEST_SKIP() << "this processor cannot run " << isa.name;
  Dice dice(setting("HONE_TEST_SEED", 1) * 100 + isa.lanes);
  cpu::CompileCache cache;
  for (int64_t i = setting("HONE_TEST_CASES", 16); i > 0; --i) {
    const Catalog catalog(served_workload(*family, dice),
                          host->with_threads(static_cast<int>(dice.from(1, 4))), family->name());
    const Space& space = catalog.entries()[0].space;
    expect_right(catalog, {family->name(), space.at(dice.any() % space.size())}, cache);
  }
}

INSTANTIATE_TEST_SUITE_P(Cpu, RandomKernels,
                         testing::Combine(testing::ValuesIn(all_families()),
                                          testing::ValuesIn(cpu::all_isas())),
                         [](const auto& each) {
                           return std::get<0>(each.param)->name() + "_" +
                                  std::get<1>(each.param).name;
                         });

TEST(Families, EveryDefaultIsRightOnTheAwkwardF32Workloads) {
  cpu::CompileCache cache;
  const Target host = cpu::host_targets()[0];
  for (const CountedWorkload& entry :
       read_inputs({HONE_SOURCE_DIR "/tests/kernels/suites/awkward.txt"})) {
    if (entry.workload.dtype != DataType::f32) {
      EXPECT_THAT(error_of([&] { Catalog(entry.workload, host); }), HasSubstr("needs dtype=f32"));
      continue;
    }
    for (const Family* family : Catalog::require_served(entry.workload, host, "", all_families())) {
      const Catalog catalog(entry.workload, host, family->name());
      expect_right(catalog, catalog.default_candidate(), cache);
    }
  }
}

TEST(Families, EveryFamilyBuildsWithClang) {
  if (!find_program("clang++")) GTEST_SKIP() << "clang++ is not installed";
  const ScopedVariable compiler("HONE_CXX", "clang++");
  cpu::CompileCache cache;
  Dice dice(7);
  for (const Target& target : cpu::host_targets()) {
    for (const Family* family : all_families()) {
      const Catalog catalog(served_workload(*family, dice), target, family->name());
      expect_right(catalog, catalog.default_candidate(), cache);
    }
  }
}

TEST(Families, TheDeepestLayerMeetsEachWinogradTilesExpectedError) {
  cpu::CompileCache cache;
  const Workload workload = parse_workload("conv c=512 k=32 in=14x14 filter=3 pad=1");
  const Catalog catalog(workload, cpu::host_targets()[0], "winograd");
  cpu::Verifier verifier(workload);
  for (const double bound : {3e-6, 2e-5, 1e-4}) {
    const Program program = catalog.generate(catalog.default_candidate(bound));
    cpu::Kernel kernel(program, cache.build(program.code)->path, verifier.tensors());
    EXPECT_EQ(verifier.verify(kernel, bound).reason, "");
  }
}

TEST(Families, ASmallWorkloadsDefaultKeepsItsRegisterTile) {
  const Catalog catalog(parse_workload("conv c=8 k=8 in=10x10 filter=3"), made_up_target(1),
                        "winograd");
  EXPECT_GE(std::get<int64_t>(catalog.default_candidate().config.at("rows_per_tile")), 4);
}

TEST(Families, NoTwoWinogradConfigsGiveTheSameProgram) {
  const Catalog catalog(parse_workload("conv c=3 k=9 in=8x7 filter=3 pad=1"), made_up_target(),
                        "winograd");
  const Space& space = catalog.entries()[0].space;
  std::set<std::string> programs;
  for (uint64_t index = 0; index < space.size(); ++index) {
    programs.insert(constants_header(catalog.generate({"winograd", space.at(index)}).code));
  }
  EXPECT_EQ(programs.size(), space.size());
}

TEST(Families, EverySpaceHasADefaultForAnyNumberOfThreads) {
  Dice dice(3);
  for (int i = 0; i < 60; ++i) {
    const Family& family = *all_families()[i % all_families().size()];
    const Catalog catalog(served_workload(family, dice),
                          made_up_target(static_cast<int>(dice.from(1, 192))));
    EXPECT_TRUE(catalog.contains(catalog.default_candidate()));
  }
}

}  // namespace
}  // namespace hone::test
