#include "kernels/verify/verifier.h"

#include "base/parallel.h"
#include "base/resources.h"
#include "kernels/runtime/backend.h"
#include "kernels/space/number_rules.h"

namespace hone {
namespace {

// Digests the results, piece by piece.
std::vector<size_t> digests_of(const Tensors& tensors) {
  constexpr int64_t kPieceBytes = 1 << 20;
  std::vector<std::string_view> pieces;
  const TensorViews results = tensors.result_views();
  for (const auto& [role, bytes] : results) {
    const std::string_view whole(reinterpret_cast<const char*>(bytes.data()), bytes.size());
    for (size_t at = 0; at < whole.size(); at += kPieceBytes)
      pieces.push_back(whole.substr(at, kPieceBytes));
  }
  std::vector<size_t> digests(pieces.size());
  parallel_for(std::ssize(pieces), std::ssize(pieces) * kPieceBytes / 8, [&](int64_t piece) {
    digests[piece] = std::hash<std::string_view>()(pieces[piece]);
  });
  return digests;
}

const Workload& checked_for_memory(const Workload& workload) {
  require_memory(Verifier::memory_needed(workload), "verifying this workload");
  return workload;
}

}  // namespace

int64_t Verifier::memory_needed(const Workload& workload) {
  // Plain and guarded, the reference, its other start, and a copy to compare.
  if (workload.custom() != nullptr) return 5 * tensor_bytes(workload);
  // The tensors, and as much again for hard inputs or for the host's copy of a device's tensor.
  int64_t bytes = 2 * tensor_bytes(workload) +
                  Expected::bytes_for(workload) * workload.op().test_sets(workload);
  for (const Tensor& tensor : tensors_of(workload))
    bytes += tensor.element == Element::b1 ? tensor.elements() : 0;
  return workload.has_ranges() ? 2 * bytes : bytes;
}

Verifier::Verifier(const Workload& workload, const Device& device, int reference_file,
                   const Path& referee)
    : workload_(checked_for_memory(workload)), device_(device) {
  if (workload.custom() == nullptr) {
    const Referee* own = referee.empty() ? nullptr : &referee_.emplace(device, referee);
    // These are done with their own copy of the inputs before the tensors take any memory.
    test_ = &built_in_.emplace(workload, 0, reference_file, own);
    for (int set = 1; set < workload.op().test_sets(workload); ++set)
      further_.emplace_back(workload, set, -1, own);
  } else {
    test_ = &custom_.emplace(workload);
    for (const custom::Argument& argument : custom::definition_of(workload).arguments) {
      if (argument.access == custom::Access::update) updated_.push_back(argument.role);
    }
  }
  tensors_ = backend_of(device.backend).make_tensors(workload, device);
}

std::unique_ptr<Kernel> Verifier::load(const Program& program, const Path& binary) {
  std::unique_ptr<Kernel> kernel = tensors_->load(program, binary);
  if (!updated_.empty()) kernel->restore_with([this] { restore(); });
  kernel->lifts_rules = lifts_rules(program);
  if (workload_.has_ranges()) sources_[kernel.get()] = {program, binary};
  return kernel;
}

void Verifier::restore() const {
  for (const Role role : updated_) tensors_->write(role, custom_->inputs().at(role));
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
    test_->fill(*tensors_, Placement::aligned);
    return worst;
  }
  restore();
  kernel.run();
  if (!passes(inspect(kernel, max_error)))
    worst.reason += ", in a second run; an argument that the kernel also reads must be ReadWrite";
  return worst;
}

// Each tensor ends at an unmapped page, so a kernel that goes by its largest sizes faults.
Outcome Verifier::verify_other_sizes(const Kernel& kernel, double max_error) {
  for (const Shape& sizes : verified_sizes(workload_)) {
    const Workload fixed = at_sizes(workload_, sizes);
    std::list<SeededReference>& tests = other_sizes_[sizes];
    while (std::ssize(tests) < fixed.op().test_sets(fixed))
      tests.emplace_back(fixed, static_cast<int>(tests.size()));
    const std::unique_ptr<Tensors> tensors =
        backend_of(device_.backend).make_tensors(fixed, device_);
    const auto& [program, binary] = sources_.at(&kernel);
    const std::unique_ptr<Kernel> own = tensors->load_at(program, binary, sizes);
    for (const SeededReference& test : tests) {
      test.fill(*tensors, Placement::at_the_end);
      own->prepare();
      own->run();
      Outcome outcome = judge(*own, test, *tensors, max_error);
      if (outcome.ok()) continue;
      outcome.reason += fmt::format(", at {}", sizes_text(ranges_of(workload_), sizes));
      return outcome;
    }
  }
  return {};
}

Outcome Verifier::verify(Kernel& kernel, double max_error) {
  if (custom_) return verify_custom(kernel, max_error);
  Outcome outcome = verify_other_sizes(kernel, max_error);
  for (const SeededReference& further : further_) {
    if (!outcome.ok()) break;
    run(kernel, further, Placement::at_the_end);
    outcome = judge(kernel, further, max_error);
  }
  std::vector<size_t> first;
  for (const Placement placement :
       {Placement::misaligned, Placement::at_the_end, Placement::aligned}) {
    if (!outcome.ok()) break;
    run(kernel, *test_, placement);
    if (first.empty()) {
      outcome = inspect(kernel, max_error);
      first = digests_of(*tensors_);
      outcome = held_to_rules(outcome, kernel, max_error);
    } else if (const std::string fault = damage(kernel, *test_); !fault.empty()) {
      outcome = failure(Status::wrong_result, fault);
    } else if (digests_of(*tensors_) != first) {
      outcome =
          failure(Status::wrong_result, "a second run on the same inputs gave another output");
    }
  }
  if (!outcome.ok()) test_->fill(*tensors_, Placement::aligned);
  return outcome;
}

Outcome Verifier::held_to_rules(const Outcome& outcome, Kernel& kernel, double max_error) {
  if (!outcome.ok() || kernel.lifts_rules || workload_.op().product() == nullptr ||
      !is_float(workload_.dtype.input))
    return outcome;
  if (!rules_) rules_.emplace(workload_, built_in_.value());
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

void Verifier::run(Kernel& kernel, const Reference& test, Placement placement) {
  test.fill(*tensors_, placement);
  kernel.prepare();
  kernel.run();
}

Outcome Verifier::judge(const Kernel& kernel, const Reference& test, const Tensors& tensors,
                        double max_error) const {
  const std::string fault = damage(kernel, test, tensors);
  return fault.empty() ? test.judge_results(tensors, max_error)
                       : failure(Status::wrong_result, fault);
}

std::string Verifier::damage(const Kernel& kernel, const Reference& test,
                             const Tensors& tensors) const {
  if (const std::string buffer = kernel.overrun_buffer(); !buffer.empty()) {
    return fmt::format("wrote out of bounds, beside its {} buffer", buffer);
  }
  if (tensors.has_spoilt_gaps()) return "wrote into the gaps of its output";
  const std::optional<Role> changed = test.changed_input(tensors);
  return changed ? fmt::format("changed its {} tensor", tensor_name(workload_, *changed)) : "";
}

void require_right(const Program& program, const Path& binary, const Device& device,
                   double max_error, const Path& helper) {
  Verifier verifier(program.workload, device, -1, helper);
  if (!program.trusted.empty()) verifier.trust(program.trusted[0], helper);
  const Outcome outcome = verifier.verify(*verifier.load(program, binary), max_error);
  if (!outcome.ok()) fail("{}", outcome.reason);
}

}  // namespace hone
