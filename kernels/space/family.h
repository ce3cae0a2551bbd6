// A Family is one algorithm on one kind of back end. To add one, give it a folder with its space
// beside its device source, and a line in kernels/families.cc.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "kernels/space/space.h"
#include "schema/ops/operator.h"
#include "schema/trial.h"

namespace hone {

// A config that a family expects to do well, before anything is measured.
struct Guess {
  Config config;
  double cycles = 0;  // A rough estimate, used only to order guesses, across families too.
};

// The `count` guesses with the fewest cycles.
std::vector<Guess> fastest(std::vector<Guess> guesses, size_t count);

// Stateless. The methods after `refusal` are only called for workloads that the family serves.
class Family {
 public:
  virtual ~Family() = default;

  // Unique among the families of a back end.
  virtual std::string name() const = 0;
  // `refusal` is only asked about workloads of the operators that it is for.
  virtual bool is_for(const Operator& op) const = 0;
  virtual bool runs_on(BackendId backend) const = 0;

  // Gives nothing if the family serves `workload`, and else what it needs, as in "a 3x3 filter".
  virtual std::optional<std::string> refusal(const Workload& workload,
                                             const Target& target) const = 0;

  // Its kernels take operands that have strides, and an input that has to be scaled first.
  virtual bool takes_strides() const { return false; }
  virtual bool scales_inputs() const { return false; }
  // Its kernels take sizes that are chosen at each call.
  virtual bool takes_ranges() const { return false; }

  // The result is never empty.
  virtual Space space(const Workload& workload, const Target& target) const = 0;

  // One or more, and unlike each other. Each stands for the nearest valid config. The one with the
  // fewest cycles is the family's default, and search starts from them all.
  virtual std::vector<Guess> guesses(const Workload& workload, const Target& target) const = 0;

  // The least `max_error` that a config should meet, if its algorithm is less exact than a plain
  // sum.
  virtual double expected_error(const Workload&, const Target&, const Config&) const { return 0; }

  // About how many times fewer products it needs than the textbook algorithm.
  virtual double saving() const { return 1; }

  // The result is false for a fast algorithm, such as Winograd's.
  virtual bool has_plain_sums() const { return true; }
  // Tells whether one sample's output depends on the others. Such a family serves only when it is
  // named.
  virtual bool mixes_samples(const Workload&) const { return false; }

  // `config` is in the space, or was in another release's; then it may throw. Equal arguments give
  // equal Programs.
  virtual Program generate(const Workload& workload, const Target& target,
                           const Config& config) const = 0;
};

// Gives the family's own refusal, or else one for what it does not take.
std::optional<std::string> refusal_of(const Family& family, const Workload& workload,
                                      const Target& target);

using Families = std::vector<const Family*>;

// Every family of this release.
const Families& all_families();

// The choice of family that has plain sums and is within `choice`. Rejects a fast family's name.
std::string with_plain_sums(const std::string& choice);

// Tells whether a Query's `choice` of family allows the one called `name` for this problem.
bool allows(const std::string& choice, const std::string& name, const Problem& problem,
            const Families& families = all_families());

}  // namespace hone
