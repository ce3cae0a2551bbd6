#include "tests/support/kernel_checks.h"

#include <cmath>

#include "client/import/inputs.h"
#include "kernels/compile/compile_cache.h"
#include "kernels/cpu/host.h"
#include "kernels/verify/verifier.h"
#include "schema/ops/conv.h"

namespace hone::test {
namespace {

InRunner* in_runner = nullptr;

int64_t setting(const char* variable, int64_t fallback) {
  return parse_integer(environment_variable(variable).value_or("")).value_or(fallback);
}

void expect_right(const Catalog& catalog, const Candidate& candidate, double max_error) {
  // Printed ahead, since a wrong kernel may crash the test.
  fmt::print("{}: {}\n", to_text(catalog.workload()), to_text(candidate));
  std::fflush(stdout);
  const Outcome outcome = verified(catalog.generate(candidate), max_error);
  EXPECT_TRUE(outcome.ok()) << outcome.reason;
}

}  // namespace

WorkloadGenerator generator_for(const std::string& purpose) {
  return WorkloadGenerator(setting("HONE_TEST_SEED", 1) +
                           std::stoul(digest(purpose).substr(0, 8), nullptr, 16));
}

int64_t test_cases(int64_t usual) { return setting("HONE_TEST_CASES", usual); }

bool is_exhaustive() { return setting("HONE_TEST_EXHAUSTIVE", 0) != 0; }

Families families_of(BackendId backend) {
  Families families = all_families();
  std::erase_if(families, [&](const Family* family) {
    return family->is_for(Custom::op()) || !family->runs_on(backend);
  });
  return families;
}

Families families_with(const std::string& isa) {
  Families families = families_of(BackendId::cpu);
  std::erase_if(families, [&](const Family* family) {
    return family->is_for(Conv::op()) &&
           family->refusal(parse_workload("conv c=64 k=64 in=9 filter=1"), {.isa = isa}) ==
               "AVX-512";
  });
  return families;
}

Target host_for(const Family& family) {
  Target target = cpu::host_targets()[0];
  if (std::ranges::count(families_with(target.isa), &family) == 0) target.isa = "avx512";
  return target;
}

Program runnable_here(Program program) {
  if (program.backend == BackendId::cpu)
    std::erase_if(program.code.features, std::not_fn(cpu::host_has));
  return program;
}

InRunner::InRunner(Path worker) : worker_(std::move(worker)) { in_runner = this; }
InRunner::~InRunner() { in_runner = nullptr; }

Outcome InRunner::verify(const Program& program, const Device& device, double max_error) {
  using Step = RunnerRequest::Step;
  const Library library = CompileCache().build(program).value();
  if (!runner_ || !runner_->is_sound()) runner_.emplace(worker_, reference_file_);
  reference_file_.assign(program.workload);
  const auto call = [&](const RunnerRequest& request) {
    return runner_->call(request, 500, [] { return true; }).outcome;
  };
  const Outcome ready = call({.text = to_text(program.workload), .device = device});
  return ready.ok() ? call({Step::load, 0, to_json_text(program), library.path, max_error}) : ready;
}

Outcome verified(Program program, double max_error) {
  if (in_runner != nullptr) return in_runner->verify(program, {program.backend}, max_error);
  program = runnable_here(std::move(program));
  Verifier verifier(program.workload, {program.backend});
  return verifier.verify(*verifier.load(program, CompileCache().build(program)->path), max_error);
}

Values output_of(const Program& program, const TensorValues& inputs) {
  const Workload& workload = program.workload;
  const std::unique_ptr<Tensors> tensors =
      backend_of(program.backend).make_tensors(workload, {program.backend});
  tensors->fill(encode(workload, inputs), Placement::aligned);
  const std::unique_ptr<Kernel> kernel =
      tensors->load(program, CompileCache().build(program)->path);
  kernel->prepare();
  kernel->run();
  return decode(tensor_of(workload, Role::output), tensors->read(Role::output));
}

void expect_default_right(const Workload& workload, const Target& target, const Family& family) {
  const Catalog catalog(workload, target, family.name());
  expect_right(catalog, catalog.default_candidate(), default_max_error(workload.out));
}

// A large Winograd tile is held to the error that its family states for it. One that keeps hardly a
// digit would prove nothing, so another is drawn.
void expect_sample_right(const Workload& workload, const Target& target, const Family& family,
                         WorkloadGenerator& generator) {
  const Catalog catalog(workload, target, family.name());
  const Space& space = catalog.entries()[0].space;
  while (true) {
    const Config config = space.at(generator.any() % space.size());
    const double error = family.expected_error(workload, target, config);
    if (error > 0.05) continue;
    return expect_right(catalog, {family.name(), config},
                        std::max(error, default_max_error(workload.out)));
  }
}

void expect_awkward_right(const Target& target, const Family& family, int samples,
                          const std::optional<Target>& covered, int stride) {
  const auto default_code = [&](const Workload& workload, const Target& on) {
    const Catalog catalog(workload, on, family.name());
    return catalog.generate(catalog.default_candidate()).code;
  };
  const Path suite =
      environment_variable("HONE_TEST_SUITES").value_or(source_path("tests/kernels/suites"));
  WorkloadGenerator generator = generator_for("awkward");
  int served = 0;
  for (const auto& [given, count] : read_inputs({suite / "awkward.txt"}).workloads) {
    // Only a CPU takes ranges.
    const Workload workload =
        is_host(target.backend) ? given : at_sizes(given, largest_sizes(ranges_of(given)));
    const auto is_for_it = [&](const Family* each) { return each->is_for(workload.op()); };
    const ProductOperator* product = workload.op().product();
    if (product != nullptr && product->scales_input(workload) && !is_host(target.backend)) continue;
    if (std::ranges::any_of(families_of(target.backend), is_for_it)) {
      EXPECT_NO_THROW(Catalog::require_served(workload, target, "", all_families()));
    }
    if (!family.is_for(workload.op()) || refusal_of(family, workload, target)) continue;
    if (served++ % stride != 0 && !is_exhaustive()) continue;
    if (covered && !is_exhaustive() &&
        default_code(workload, target) == default_code(workload, *covered))
      continue;
    expect_default_right(workload, target, family);
    for (int i = 0; i < samples; ++i) expect_sample_right(workload, target, family, generator);
  }
  EXPECT_GE(served, 5);
}

const std::vector<PublishedErrors>& published_errors() {
  static const std::vector<PublishedErrors> table = {
      {"c=64 k=64 in=56x56", {{4, 2.04e-5}, {6, 2.87e-5}}},
      {"c=128 k=128 in=28x28", {{2, 4.09e-5}, {4, 4.94e-5}, {6, 6.38e-5}}},
      {"c=256 k=256 in=14x14", {{2, 1.13e-4}, {4, 1.37e-4}, {6, 1.81e-4}}},
      {"c=512 k=512 in=7x7", {{2, 2.81e-4}, {4, 2.86e-4}, {6, 3.50e-4}}},
      {"n=2 c=13 k=59 in=71x71", {{2, 1.58e-6}, {4, 3.29e-6}, {6, 6.11e-6}}}};
  return table;
}

// The knobs for blocks and threads keep the order of a sum, so one config stands for its tile.
void expect_within_a_tenth(const PublishedErrors& published, const Target& target,
                           const std::function<void(Program&)>& alter) {
  const Workload workload = parse_workload(std::string("conv filter=3x3 pad=1 ") + published.sizes);
  std::mt19937 random(1);
  TensorValues inputs;
  for (const Role role : {Role::input, Role::weights}) {
    inputs[role].resize(tensor_of(workload, role).elements());
    for (double& value : inputs[role]) value = static_cast<double>(random() >> 8) * 0x1p-24;
  }
  const Values expected = reference_results(workload, inputs).at(Role::output);
  const Catalog catalog(workload, target, "winograd");
  for (const auto& [tile, theirs] : published.by_tile) {
    Program program =
        catalog.generate(catalog.with_settings(catalog.default_candidate(), {{"tile", tile}}));
    if (alter) alter(program);
    const Values output = output_of(program, inputs);
    double error = 0;
    for (size_t i = 0; i < output.size(); ++i)
      error += std::abs(output[i] - expected[i]) / static_cast<double>(output.size());
    fmt::print("{} tile {} on {}: mean error {:.2e}, TVM's {:.2e}\n", published.sizes, tile,
               target.isa, error, theirs);
    EXPECT_LE(error, 1.1 * theirs);
  }
}

}  // namespace hone::test
