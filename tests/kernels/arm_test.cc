// Holds the Arm kernels to the reference. They are cross-compiled here, and verified by the board's
// own runner under qemu.
#include <regex>
#include <set>

#include "kernels/compile/compile_cache.h"
#include "tests/support/boards.h"
#include "tests/support/kernel_checks.h"

namespace hone::test {
namespace {

struct Core {
  const char* name;
  const char* isa;
};
constexpr std::array<Core, 3> kCores = {
    {{"cortex-a53", "neon"}, {"cortex-a76", "dotprod"}, {"max", "i8mm"}}};

class UnderQemu : public testing::TestWithParam<std::tuple<Core, const Family*>> {
 protected:
  void SetUp() override {
    if (!board_worker()) return skip_for_lack(kNoBoardWorker);
    runner_.emplace(*board_worker());
  }

  const Core core_ = std::get<0>(GetParam());
  const Family& family_ = *std::get<1>(GetParam());
  const ScopedVariable emulator_ = emulate(core_.name);
  std::optional<InRunner> runner_;
};

// The later cores differ only in their narrow types, so they get more of those.
TEST_P(UnderQemu, RandomKernelsMatchTheReference) {
  WorkloadGenerator generator = generator_for(family_.name() + core_.isa);
  const bool multiplies_panels =
      std::set<std::string>{"gemm", "direct", "ranged", "low_bit"}.contains(family_.name());
  const bool is_first = core_.isa == kCores[0].isa;
  const WorkloadGenerator::Words narrow = {"s8s8", "u8s8", "u8u8", "b1", "f16", "f16", "bf16"};
  for (int64_t i = test_cases(multiplies_panels || is_first ? (is_first ? 8 : 12) : 3); i > 0;
       --i) {
    const bool any_type = is_first || !multiplies_panels || i % 4 == 0;
    const Workload workload =
        generator.workload(family_, any_type ? WorkloadGenerator::Words{} : narrow);
    expect_sample_right(workload, arm_target(core_.isa, static_cast<int>(generator.from(1, 4))),
                        family_, generator);
  }
}

TEST_P(UnderQemu, AwkwardWorkloadsAreRightUnderTheDefault) {
  const auto* own = std::ranges::find(kCores, core_.isa, &Core::isa);
  expect_awkward_right(
      arm_target(core_.isa), family_, 0,
      own == kCores.begin() ? std::nullopt : std::optional(arm_target(own[-1].isa)));
}

INSTANTIATE_TEST_SUITE_P(Arm, UnderQemu,
                         testing::Combine(testing::ValuesIn(kCores),
                                          testing::ValuesIn(families_with("neon"))),
                         [](const auto& each) {
                           return std::get<1>(each.param)->name() + "_" +
                                  std::get<0>(each.param).isa;
                         });

TEST(Arm, ACoreRefusesInstructionsThatItLacks) {
  if (!board_worker()) return skip_for_lack(kNoBoardWorker);
  const ScopedVariable emulator = emulate("cortex-a53");
  const InRunner runner(*board_worker());
  const Catalog catalog(parse_workload("gemm m=8 n=8 k=8 dtype=s8s8"), arm_target("dotprod"));
  EXPECT_THAT(verified(catalog.generate(catalog.default_candidate()), 1e-4).reason,
              HasSubstr("this processor lacks dotprod"));
}

TEST(Arm, HalfArithmeticKeepsItsOwnBoundButNotThatOfF32Sums) {
  if (!board_worker()) return skip_for_lack(kNoBoardWorker);
  const ScopedVariable emulator = emulate("cortex-a76");
  const InRunner runner(*board_worker());
  for (const char* text :
       {"gemm m=9 n=29 k=1001 out=f32", "conv c=19 k=20 in=9x9 filter=3 pad=1"}) {
    const Workload workload = parse_workload(text + std::string(" dtype=f16acc16"));
    const Catalog catalog(workload, arm_target("dotprod"),
                          workload.out == Element::f32 ? "gemm" : "direct");
    Program program = catalog.generate(catalog.default_candidate());
    EXPECT_EQ(verified(program, default_max_error(workload.out)).reason, "") << text;
    program.workload.dtype = DataType::f16;
    EXPECT_EQ(verified(program, default_max_error(workload.out)).status, Status::wrong_result)
        << text;
  }
}

TEST(Arm, AnInterleavedLoopLoadsNoRowOfAPanelBeforeItIsCopied) {
  if (!board_worker()) return skip_for_lack(kNoBoardWorker);
  const ScopedVariable emulator = emulate("cortex-a53");
  const InRunner runner(*board_worker());
  const Catalog catalog(parse_workload("gemm m=48 n=9 k=50 a=km"), arm_target("neon"), "swapped");
  const Config settings = parse_config("copy_input=1 depth_block=24 interleave=1 rows_per_tile=1");
  const Candidate candidate = catalog.with_settings(catalog.default_candidate(), settings);
  EXPECT_EQ(verified(catalog.generate(candidate), 1e-4).reason, "");
}

std::string disassembled_default(const std::string& workload, const std::string& isa,
                                 const std::string& family) {
  const Catalog catalog(parse_workload(workload), arm_target(isa, 1), family);
  const Library library =
      CompileCache().build(catalog.generate(catalog.default_candidate())).value();
  const Descriptor output = memory_file();
  Process({.arguments = {find_program("aarch64-linux-gnu-objdump").value(), "-d",
                         "--no-show-raw-insn", library.path},
           .descriptors = {{1, output.get()}}})
      .wait(60);
  return contents(output, 1 << 24);
}

// The lines between two branches that have the most of `instruction`.
std::string busiest_block(const std::string& code, const std::regex& instruction, int& count) {
  const std::regex branch(R"(\t(b|b\.\w+|cbn?z|tbn?z|ret)\b)");
  std::string best;
  std::string block;
  int found = count = 0;
  for (const std::string& line : split(code, '\n')) {
    block += line + "\n";
    found += std::regex_search(line, instruction) ? 1 : 0;
    if (!std::regex_search(line, branch)) continue;
    if (found > count) best = block;
    count = std::max(count, std::exchange(found, 0));
    block.clear();
  }
  return best;
}

TEST(Arm, TheDefaultsHoldTheInstructionsMeantAndTheirTilesDoNotSpill) {
  if (!find_program("aarch64-linux-gnu-objdump"))
    return skip_for_lack("there is no cross compiler");
  const std::string gemm = "gemm m=240 n=240 k=512";
  const std::string conv = "conv c=64 k=64 in=28x28 filter=3 pad=1";
  const char* by_lane = R"(fmla\tv\d+\.4s, v\d+\.4s, v\d+\.s\[[0-3]\])";
  const char* dot = R"(sdot\tv\d+\.4s, v\d+\.16b, v\d+\.4b\[[0-3]\])";
  struct Case {
    std::string workload;
    const char* isa;
    const char* family;
    const char* instruction;
    int least;  // In one block without a branch.
  };
  for (const Case& each : std::vector<Case>{
           {gemm, "neon", "gemm", by_lane, 4 * 18},
           {conv, "neon", "direct", by_lane, 4 * 18},
           {conv, "neon", "winograd", by_lane, 4 * 12},
           {"conv c=8 k=8 in=32x32 filter=3 layout=nchw", "neon", "planar", by_lane, 18},
           {conv + " groups=64", "neon", "grouped", "fmla\t", 18},
           {gemm + " dtype=f16", "neon", "gemm", "fcvtl\t", 4},
           {gemm + " dtype=u8s8", "neon", "gemm", R"(smlal2?\t.*\.h\[)", 4 * 18},
           {gemm + " dtype=b1", "neon", "gemm", "cnt\t", 12},
           {gemm + " dtype=s8s8", "dotprod", "gemm", dot, 4 * 18},
           {conv + " dtype=u8s8", "dotprod", "direct", dot, 4 * 18},
           {gemm + " dtype=f16acc16", "dotprod", "gemm", R"(fmla\tv\d+\.8h, .*\.h\[)", 4 * 18},
           {conv + " dtype=f16acc16", "dotprod", "direct", R"(fmla\tv\d+\.8h, .*\.h\[)", 4 * 16},
           {gemm + " dtype=f16", "i8mm", "gemm", "\tfmlal2?\t", 8 * 18},
           {gemm + " dtype=bf16", "i8mm", "gemm", "\tbfmmla\t", 2 * 16},
           {conv + " groups=64 dtype=u8s8", "neon", "grouped", R"(\tsm(ull|lal)2\t)", 18},
           {gemm + " dtype=s8s8", "i8mm", "gemm", "\tsmmla\t", 2 * 16},
           {conv + " dtype=u8s8", "i8mm", "direct", "\tusmmla\t", 2 * 16}}) {
    int count = 0;
    const std::string block =
        busiest_block(disassembled_default(each.workload, each.isa, each.family),
                      std::regex(each.instruction), count);
    EXPECT_GE(count, each.least) << each.family << " " << each.workload;
    EXPECT_FALSE(std::regex_search(block, std::regex(R"(\tst[rp]\tq\d+,.*\[sp)")))
        << each.family << " " << each.workload << "\n"
        << block;
  }
}

}  // namespace
}  // namespace hone::test
