#include "worker/self_test.h"

#include "base/signals.h"
#include "kernels/compile/sources.h"
#include "kernels/space/catalog.h"
#include "schema/workload_text.h"

__asm__(".pushsection .rodata\nhone_self_test_begin: .incbin \"" HONE_SELF_TEST_KERNEL
        "\"\nhone_self_test_end:\n.popsection");
extern "C" [[gnu::visibility("hidden")]] const char hone_self_test_begin[];
extern "C" [[gnu::visibility("hidden")]] const char hone_self_test_end[];

namespace hone {
namespace {

constexpr double kTimeoutSeconds = 30;

std::string try_program(Evaluator& evaluator, const Program& program, Binaries binaries = {}) {
  const Lease lease{
      .entries = {{program}}, .timeout_seconds = kTimeoutSeconds, .binaries = std::move(binaries)};
  Outcome outcome;
  evaluator.evaluate(
      lease, [&](const std::vector<Report>& reports) { outcome = reports.at(0).outcome; },
      [] { return !stop_requested(); });
  return outcome.ok() ? ""
                      : fmt::format("its self-test ended as {}: {}", name(outcome.status),
                                    printable(outcome.reason, 1500));
}

}  // namespace

std::string try_prebuilt_kernel(Evaluator& evaluator) {
  Program program{.code = {"self_test", {{"self_test", ""}}},
                  .run = {{"multiply", {"input", "weights", "output"}}},
                  .workload = parse_workload("gemm m=16 n=16 k=16")};
  add_buffers(program, 0, 0);
  return try_program(evaluator, program,
                     {{program.id(), {{&hone_self_test_begin[0], &hone_self_test_end[0]}}}});
}

// Bytes take the newest of a target's instructions.
std::string try_compiled_kernel(Evaluator& evaluator, const Target& target) {
  const Catalog catalog(parse_workload("gemm m=64 n=256 k=256 dtype=s8s8"), target);
  return try_program(evaluator, catalog.generate(catalog.default_candidate()));
}

}  // namespace hone
