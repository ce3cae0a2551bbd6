#include "kernels/lookup/foreign_code.h"

#include "kernels/space/catalog.h"
#include "kernels/space/number_rules.h"

namespace hone {
namespace {

// Code from before the rules for numbers needs no trust, since it is never run.
std::optional<Program> regenerated(const Problem& problem, const Finalist& finalist,
                                   const Families& families) try {
  const Catalog catalog(problem.workload, problem.target, finalist.candidate.family, families);
  if (!catalog.contains(finalist.candidate)) return std::nullopt;
  if (predates_rules(finalist.program) && finalist.program.workload == problem.workload)
    return finalist.program;
  Program program = catalog.generate(finalist.candidate);
  return program == finalist.program ? std::optional(std::move(program)) : std::nullopt;
} catch (const Error&) {
  return std::nullopt;  // This release does not know the target.
}

}  // namespace

std::optional<Program> ForeignCode::operator()(const Problem& problem, const Finalist& finalist) {
  std::optional<Program> program =
      is_trusted ? finalist.program : regenerated(problem, finalist, *families);
  left_out += program ? 0 : 1;
  return program;
}

}  // namespace hone
