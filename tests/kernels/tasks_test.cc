// A CPU kernel is a list of tasks, which its caller deals out.
#include "base/numbers.h"
#include "client/import/inputs.h"
#include "kernels/compile/compile_cache.h"
#include "kernels/cpu/host.h"
#include "kernels/cpu/team.h"
#include "kernels/verify/seeded_reference.h"
#include "schema/ranges.h"
#include "schema/strides.h"
#include "tests/support/kernel_checks.h"

namespace hone::test {
namespace {

// Gives the lines, rows or vectors in each share of a side, as device/blocks.h cuts it. The kernel
// asserts that these constants describe its matrix.
std::vector<int64_t> shares_of(const Program& program, const std::string& side) {
  const auto constant = [&](const char* key) {
    return std::get<int64_t>(program.code.constants.at(side + key));
  };
  std::vector<int64_t> units;
  for (int64_t run = 0; run < constant("_RUNS"); ++run) {
    for (int64_t left = constant("_RUN_LENGTH"); left > 0; left -= constant("_UNIT"))
      units.push_back(std::min(left, constant("_UNIT")));
  }
  std::vector<int64_t> shares(constant("_TASKS"));
  for (size_t unit = 0; unit < units.size(); ++unit)
    shares[unit * shares.size() / units.size()] += units[unit];
  return shares;
}

// Gives the busiest thread's work over the mean of all the target's threads.
double imbalance_of(const Program& program, int threads) {
  const Launch& launch = *std::ranges::find(program.run, "hone_run", &Launch::entry);
  std::vector<int64_t> busy(launch.group_threads());
  int64_t total = 0;
  const std::vector<int64_t> columns = shares_of(program, "COLUMN");
  for (const int64_t height : shares_of(program, "ROW")) {
    for (const int64_t width : columns) {
      *std::ranges::min_element(busy) += height * width;
      total += height * width;
    }
  }
  return static_cast<double>(std::ranges::max(busy) * threads) / static_cast<double>(total);
}

// Below a million multiply-adds for each thread, fewer threads may be faster. Below eight of the
// smallest tiles for each, one tile more or less is already over the limit.
bool has_work_for(const Program& program, int threads) {
  const auto constant = [&](const char* key) {
    return std::get<int64_t>(program.code.constants.at(key));
  };
  const int64_t tiles = constant("ROW_RUNS") *
                        ceil_div(constant("ROW_RUN_LENGTH"), constant("ROW_UNIT")) *
                        constant("COLUMN_RUNS") * constant("COLUMN_RUN_LENGTH");
  return program.workload.op().steps(program.workload) >= int64_t{1'000'000} * threads &&
         tiles >= int64_t{8} * threads;
}

TEST(Tasks, OfTheSuitesDefaultsBalanceWithinFifteenPercentOnFourToSixtyFourThreads) {
  int all = 0;
  int checked = 0;
  for (const char* suite :
       {"dense3x3", "gemm", "grouped", "mobile", "int8", "bits", "resnet18", "resnet50"}) {
    for (const auto& [workload, count] :
         read_inputs({source_path(fmt::format("bench/suites/{}.txt", suite))}).workloads) {
      for (const int threads : {4, 6, 8, 13, 16, 24, 48, 64}) {
        Target target = made_up_target(threads);
        if (threads % 3 == 0) target.isa = "avx512vnni";
        const Catalog catalog(workload, target);
        const Program program = catalog.generate(catalog.default_candidate());
        ++all;
        if (!has_work_for(program, threads)) continue;
        ++checked;
        EXPECT_LE(imbalance_of(program, threads), 1.15)
            << to_text(workload) << " on " << threads << ": "
            << to_text(catalog.default_candidate());
      }
    }
  }
  fmt::print("{} of {} pairs of a workload and a target have the work\n", checked, all);
  EXPECT_GT(checked, all / 2);
}

Bytes output_on(const Executable& executable, const Program& program, TensorBytes tensors,
                hone_threads threads) {
  for (const Tensor& tensor : tensors_of(program.workload)) {
    if (tensor.strides.empty() || !tensors.contains(tensor.role)) continue;
    Bytes spread(tensor.span_bytes());
    scatter(tensor, tensors.at(tensor.role).data(), spread.data());
    tensors.at(tensor.role) = std::move(spread);
  }
  Addresses addresses;
  std::vector<Memory> own;
  for (const Buffer& buffer : program.buffers) {
    addresses.set(buffer.role, tensors.contains(buffer.role)
                                   ? tensors.at(buffer.role).data()
                                   : own.emplace_back(executable.allocate(buffer.bytes)).get());
  }
  Shape sizes = largest_sizes(ranges_of(program.workload));
  if (!sizes.empty()) addresses.set(Role::sizes, sizes.data());
  std::memset(addresses[Role::output], 0, program.bytes(Role::output));  // It may have gaps.
  executable.launch(Stage::pack, addresses, &threads);
  executable.launch(Stage::run, addresses, &threads);
  const auto* output = static_cast<const std::byte*>(addresses[Role::output]);
  return {output, output + program.bytes(Role::output)};
}

using AnyThreads = testing::TestWithParam<const Family*>;

// The targets have so many threads that most of these kernels get more tasks than that. A family
// whose tasks always balance has no more.
TEST_P(AnyThreads, GiveTheSameRightBits) {
  WorkloadGenerator generator = generator_for("threads " + GetParam()->name());
  const hone_threads only_the_last{
      [](void*, int count, hone_cpu::Work work, void* job) { work(job, count - 1); }, nullptr};
  for (int64_t left = test_cases(2), draws = 0; left > 0; ++draws) {
    const Workload workload = generator.workload(*GetParam());
    const Catalog catalog(
        workload, host_for(*GetParam()).with_threads(static_cast<int>(generator.from(3, 7))),
        GetParam()->name());
    const Space& space = catalog.entries()[0].space;
    const Candidate candidate{GetParam()->name(), space.at(generator.any() % space.size())};
    const Program program = runnable_here(catalog.generate(candidate));
    const Launch& launch = *std::ranges::find(program.run, "hone_run", &Launch::entry);
    const double error =
        GetParam()->expected_error(workload, cpu::host_targets()[0], candidate.config);
    if (launch.grid[0] <= (draws < 100 ? launch.group[0] : 1) ||
        error > default_max_error(workload.out))
      continue;
    --left;
    const Library library = CompileCache().build(program).value();
    const auto executable = backend_of(BackendId::cpu).load(program, library.path, {}, nullptr);
    const TensorBytes inputs = SeededReference(workload).inputs();
    EXPECT_TRUE(output_on(*executable, program, inputs, only_the_last) ==
                output_on(*executable, program, inputs, hone_cpu::kOwnTeam))
        << to_text(workload) << ": " << to_text(candidate);
    EXPECT_EQ(verified(program, default_max_error(workload.out)).reason, "")
        << to_text(workload) << ": " << to_text(candidate);
  }
}

INSTANTIATE_TEST_SUITE_P(Cpu, AnyThreads, testing::ValuesIn(families_of(BackendId::cpu)),
                         [](const auto& each) { return each.param->name(); });

}  // namespace

}  // namespace hone::test
