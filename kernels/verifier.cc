#include "kernels/verifier.h"

#include "kernels/cpu/host.h"
#include "kernels/number_rules.h"

namespace hone {
namespace {

bool needs_shifted_zeros(const Workload& workload) {
  return workload.has_zero_points() && weight_element(workload.dtype) == Element::s8;
}

const Workload& checked_for_memory(const Workload& workload) {
  cpu::require_memory(Verifier::memory_needed(workload), "verifying this workload");
  return workload;
}

}  // namespace

int64_t Verifier::memory_needed(const Workload& workload) {
  // Plain and guarded, the reference, its other start, and a copy to compare.
  if (workload.custom() != nullptr) return 5 * tensor_bytes(workload);
  int64_t bytes = 0;
  // Each tensor is kept plain and guarded. The reference holds it in float64, and holds a second
  // form of the output, of the weights and of an integer input.
  for (const Tensor& tensor : tensors_of(workload)) {
    const bool once = tensor.role == Role::input && is_float(tensor.element);
    bytes += 2 * tensor.bytes() + tensor.elements() * (once ? 8 : 16);
  }
  return bytes;
}

Verifier::Verifier(const Workload& workload, const Device& device)
    : workload_(checked_for_memory(workload)), tensors_(make_tensors(workload, device)) {
  if (workload.custom() == nullptr) {
    test_ = &built_in_.emplace(workload);
    if (needs_shifted_zeros(workload)) shifted_.emplace(workload, WeightZeros::shifted);
    return;
  }
  test_ = &custom_.emplace(workload);
  for (const custom::Argument& argument : custom::definition_of(workload).arguments) {
    if (argument.access == custom::Access::update) updated_.push_back(argument.role);
  }
}

std::unique_ptr<Kernel> Verifier::load(const Program& program, const Path& binary) const {
  std::unique_ptr<Kernel> kernel = tensors_->load(program, binary);
  if (!updated_.empty()) kernel->restore_with([this] { restore(); });
  kernel->lifts_rules = lifts_rules(program);
  return kernel;
}

void Verifier::restore() const {
  for (const Role role : updated_) tensors_->write(role, test_->inputs().at(role));
}

void Verifier::trust(const Program& program, const Path& binary) {
  if (!custom_ || !custom_->awaits_trusted()) return;
  const std::unique_ptr<Kernel> kernel = load(program, binary);
  run(*kernel, *test_, Placement::aligned);
  if (const std::string fault = damage(*kernel, *test_); !fault.empty()) fail("it {}", fault);
  TensorBytes results = tensors_->results();
  if (!custom_->checks_coverage()) return custom_->trust(std::move(results), {});
  tensors_->fill(custom_->inverted_inputs(), Placement::aligned);
  kernel->prepare();
  kernel->run();
  custom_->trust(std::move(results), tensors_->results());
}

// The last run starts from what the one before left, as a timed one does.
Outcome Verifier::verify_custom(Kernel& kernel, double max_error) {
  Outcome worst{.error = 0};
  const auto passes = [&](const Outcome& outcome) {
    if (!outcome.ok() || outcome.error > worst.error) worst = outcome;
    return outcome.ok();
  };
  const auto writes_all = [&] {
    if (!custom_ || !custom_->checks_coverage()) return true;
    const TensorBytes results = tensors_->results();
    tensors_->fill(custom_->inverted_inputs(), Placement::aligned);
    kernel.prepare();
    kernel.run();
    const std::string fault = damage(kernel, *test_);
    return passes(fault.empty() ? custom_->judge_coverage(results, tensors_->results(), max_error)
                                : failure(Status::wrong_result, fault));
  };
  for (const Placement placement :
       {Placement::misaligned, Placement::at_the_end, Placement::aligned}) {
    run(kernel, *test_, placement);
    if (passes(inspect(kernel, max_error)) && (placement != Placement::misaligned || writes_all()))
      continue;
    tensors_->fill(test_->inputs(), Placement::aligned);
    return worst;
  }
  restore();
  kernel.run();
  if (!passes(inspect(kernel, max_error)))
    worst.reason += ", in a second run; an argument that the kernel also reads must be ReadWrite";
  return worst;
}

Outcome Verifier::verify(Kernel& kernel, double max_error) {
  if (custom_) return verify_custom(kernel, max_error);
  Outcome outcome;
  if (shifted_) {
    run(kernel, *shifted_, Placement::at_the_end);
    outcome = judge(kernel, *shifted_, max_error);
  }
  TensorBytes first;
  for (const Placement placement :
       {Placement::misaligned, Placement::at_the_end, Placement::aligned}) {
    if (!outcome.ok()) break;
    run(kernel, *test_, placement);
    if (first.empty()) {
      outcome = inspect(kernel, max_error);
      first = tensors_->results();
      outcome = held_to_rules(outcome, kernel, max_error);
    } else if (const std::string fault = damage(kernel, *test_); !fault.empty()) {
      outcome = failure(Status::wrong_result, fault);
    } else if (tensors_->results() != first) {
      outcome =
          failure(Status::wrong_result, "a second run on the same inputs gave another output");
    }
  }
  if (!outcome.ok()) tensors_->fill(test_->inputs(), Placement::aligned);
  return outcome;
}

Outcome Verifier::held_to_rules(const Outcome& outcome, Kernel& kernel, double max_error) {
  if (!outcome.ok() || kernel.lifts_rules || !is_float(input_element(workload_.dtype)))
    return outcome;
  if (!rules_) rules_.emplace(workload_, test_->inputs());
  const std::string breach = rules_->breach(*tensors_, kernel, max_error);
  return breach.empty() ? outcome : failure(Status::wrong_result, breach);
}

Outcome Verifier::verify_once(Kernel& kernel, double max_error) {
  run(kernel, *test_, Placement::aligned);
  return inspect(kernel, max_error);
}

Outcome Verifier::inspect(const Kernel& kernel, double max_error) const {
  return judge(kernel, *test_, max_error);
}

void Verifier::run(Kernel& kernel, const Exam& test, Placement placement) {
  tensors_->fill(test.inputs(), placement);
  kernel.prepare();
  kernel.run();
}

Outcome Verifier::judge(const Kernel& kernel, const Exam& test, double max_error) const {
  const std::string fault = damage(kernel, test);
  return fault.empty() ? test.judge(tensors_->results(), max_error)
                       : failure(Status::wrong_result, fault);
}

std::string Verifier::damage(const Kernel& kernel, const Exam& test) const {
  if (const std::string buffer = kernel.overrun_buffer(); !buffer.empty()) {
    return fmt::format("wrote out of bounds, beside its {} buffer", buffer);
  }
  for (const auto& [role, bytes] : test.inputs()) {
    if (!is_result(role) && tensors_->read(role) != bytes) {
      return fmt::format("changed its {} tensor", tensor_name(workload_, role));
    }
  }
  return "";
}

void require_right(const Program& program, const Path& binary, const Device& device,
                   double max_error, const Path& trusted) {
  Verifier verifier(program.workload, device);
  if (!program.trusted.empty()) verifier.trust(program.trusted[0], trusted);
  const Outcome outcome = verifier.verify(*verifier.load(program, binary), max_error);
  if (!outcome.ok()) fail("{}", outcome.reason);
}

}  // namespace hone
