// Decides whether a kernel is right. It runs the kernel in this process, so a caller that must
// survive a crash or a hang uses it from a runner.
#pragma once

#include <list>
#include <optional>

#include "kernels/custom/reference.h"
#include "kernels/runtime/tensors.h"
#include "kernels/verify/rule_checks.h"
#include "kernels/verify/seeded_reference.h"

namespace hone {

// Keeps one workload's inputs and reference result across kernels.
class Verifier {
 public:
  // Throws if the machine has too little memory for the workload. `reference_file` is for a
  // built-in one's Expected result, and `referee` is empty or the binary of referee_for().
  explicit Verifier(const Workload& workload, const Device& device = {}, int reference_file = -1,
                    const Path& referee = {});
  Verifier(const Verifier&) = delete;
  Verifier& operator=(const Verifier&) = delete;

  // Gives what one needs of the machine's memory, before any kernel's own buffers.
  static int64_t memory_needed(const Workload& workload);

  // The kernel must not outlive this, and its binary must last until it has been verified.
  std::unique_ptr<Kernel> load(const Program& program, const Path& binary);

  // Takes the results of a custom kernel's trusted config for its reference, unless it has done so.
  // Throws if they cannot serve.
  void trust(const Program& program, const Path& binary);

  // Runs the kernel on poisoned outputs and scratch, once for each placement of the tensors. The
  // runs must stay in bounds, keep their inputs, match the reference and agree bit for bit, though
  // a custom kernel may sum in any order. A kernel for floats must also keep the rules on hard
  // inputs, and one with ranges must be right at their ends and at every remainder. Leaves the
  // tensors aligned, which is where every verified kernel is bound and can be timed.
  Outcome verify(Kernel& kernel, double max_error);

  // One aligned run. It is also for a vendor's library, which promises neither to take any
  // alignment nor to repeat its bits.
  Outcome verify_once(Kernel& kernel, double max_error);

  // Judges what the last run left, for instance after many timed ones.
  Outcome inspect(const Kernel& kernel, double max_error) const;

 private:
  Outcome verify_other_sizes(const Kernel& kernel, double max_error);
  Outcome verify_custom(Kernel& kernel, double max_error);
  Outcome held_to_rules(const Outcome& outcome, Kernel& kernel, double max_error);
  void restore() const;
  void run(Kernel& kernel, const Reference& test, Placement placement);
  Outcome judge(const Kernel& kernel, const Reference& test, double max_error) const {
    return judge(kernel, test, *tensors_, max_error);
  }
  Outcome judge(const Kernel& kernel, const Reference& test, const Tensors& tensors,
                double max_error) const;
  std::string damage(const Kernel& kernel, const Reference& test) const {
    return damage(kernel, test, *tensors_);
  }
  std::string damage(const Kernel& kernel, const Reference& test, const Tensors& tensors) const;

  Workload workload_;
  Device device_;
  // With ranges, each kernel is loaded again for each choice of sizes.
  std::map<const Kernel*, std::pair<Program, Path>> sources_;
  std::map<Shape, std::list<SeededReference>> other_sizes_;
  std::optional<Referee> referee_;
  std::optional<SeededReference> built_in_;
  std::optional<custom::CustomReference> custom_;
  const Reference* test_ = nullptr;     // One of those two.
  std::vector<Role> updated_;           // In place.
  std::list<SeededReference> further_;  // These have the operator's other sets of test values.
  std::optional<RuleChecks> rules_;     // Made when they are first needed.
  std::unique_ptr<Tensors> tensors_;
};

// Throws, with the reason, unless the kernel passes a whole verification. `helper` is the binary
// of the Program's trusted one if it has that, and else empty or that of its referee.
void require_right(const Program& program, const Path& binary, const Device& device,
                   double max_error, const Path& helper = {});

}  // namespace hone
