// An Operator holds all that Hone knows of one kind of workload apart from its kernels: its keys
// and its text, its operands, its cost, and its definition in float64. Shared code asks the
// Operator, and never which one it is. docs/architecture.md says how to add one.
#pragma once

#include <functional>
#include <span>

#include "schema/elements.h"

namespace hone {

class Fields;
class ProductOperator;

// These outputs lie `step` apart in their tensor.
struct OutputRun {
  int64_t first;
  int64_t step;
  std::span<const double> values;
  // An operator that bounds each output says here how far from its value a kernel may be.
  std::span<const double> slack = {};
};
using TakeOutputs = std::function<void(const OutputRun&)>;

// Outputs that stand for real numbers have about this standard deviation on the test values. That
// puts them on both sides of relu6's clamps, and keeps a missing bias from hiding in the error.
constexpr double kTypicalSum = 3;
// A larger operand's test data is made of runs from a pool of so many values.
constexpr int64_t kPoolElements = 1 << 18;

// This is a number among a workload's attributes that may be a range.
struct Adjustable {
  // It is the key, and after the first entry of a list also its place, as in "size.2".
  std::string name;
  int64_t* value;
  // So many sizes in a row meet every remainder of a kernel's tiles. It is 0 for a stride.
  int64_t period;
};
constexpr int64_t kPeriodOfTiles = 17;
constexpr int64_t kPeriodOfSamples = 3;

// An Operator has no state. The methods after `validate` get only valid workloads of their own.
class Operator {
 public:
  virtual ~Operator() = default;

  // A workload's text starts with one of these words, and goes on with some of the keys.
  virtual std::vector<std::string_view> words() const = 0;
  virtual std::vector<std::string_view> keys() const = 0;
  // Of two operators with one word, the first that these key=value words mean gets the text.
  virtual bool is_meant_by(std::span<const std::string> /*pairs*/) const { return true; }
  // This names it in messages.
  virtual std::string title() const { return std::string(words().front()); }
  virtual Workload parse(const Fields& fields) const = 0;
  // The database is keyed by this text, so that of an existing workload must never change.
  virtual std::string text(const Workload& workload) const = 0;
  // Rejects an invalid workload, naming the key and the cause. It must bound every size, so that
  // the rest of Hone can multiply them without fear of overflow.
  virtual void validate(const Workload& workload) const = 0;

  // These keys may hold ranges, and a call gives the sizes in the order of the adjustables.
  virtual std::vector<std::string_view> ranged_keys() const { return {}; }
  virtual std::vector<Adjustable> adjustables(Attributes&) const { return {}; }
  // Puts attributes whose adjustables have been changed back into their one valid form.
  virtual void tidy(Attributes&) const {}
  // Names the adjustable that counts samples which follow each other in every operand, if any does.
  virtual std::string_view sample_count() const { return ""; }

  // A built-in operator's main result has the role `output`. Any other result is a scalar.
  virtual std::vector<Tensor> operands(const Workload& workload) const = 0;

  // Counts the multiply-adds or other simple steps of the textbook algorithm, or gives 0 if they
  // are not known.
  virtual int64_t steps(const Workload& workload) const = 0;
  // Tells whether those steps are multiply-adds.
  virtual bool multiplies() const { return product() != nullptr; }
  // A bias has a value for each of these, if the operator has an epilogue.
  virtual int64_t out_channels(const Workload&) const { return 0; }
  // Says how unlike the best configs of two workloads of one dtype are likely to be. It counts
  // doublings of sizes, roughly, and is infinite where one's config would mean nothing to the
  // other.
  virtual double distance(const Workload& a, const Workload& b) const = 0;

  // This is the definition that every kernel is held to. It hands each element of the output to
  // `take` once, perhaps from several threads, and does not round floats to their type.
  virtual void evaluate(const Workload& workload, const TensorViews& inputs,
                        const TakeOutputs& take) const = 0;
  // Gives the results beside the output. They depend only on the operands for quantisation.
  virtual TensorValues scalar_results(const Workload&, const TensorViews&) const { return {}; }
  // Says by how many roundings to float32 a float output may be off under the default bound,
  // relative to kTypicalSum plus its own size. With 0 it must equal the definition's.
  virtual double allowed_roundings(const Workload& workload) const = 0;
  // Tells whether `evaluate` gives each output's own bound, which then takes the place of that.
  virtual bool bounds_each_output() const { return false; }

  // A kernel is verified on so many sets of test values, and timed on the first.
  virtual int test_sets(const Workload&) const { return 1; }
  // Gives the values of each operand that is read, or a pool of kPoolElements for a larger one.
  // Each value is one that the operand's type holds.
  virtual TensorValues test_values(const Workload& workload, int set, uint64_t seed) const = 0;

  // An operator whose outputs are sums of inputs times weights has further rules to keep.
  virtual const ProductOperator* product() const { return nullptr; }
};

// Lists the operators of this release.
const std::vector<const Operator*>& all_operators();

// Gives every result by the definition, for inputs that their types hold exactly.
TensorValues reference_results(const Workload& workload, const TensorValues& inputs);

// These are the terms of Operator::distance. A slight difference barely touches the inner loops,
// and a deep one changes them.
constexpr double kSlightDifference = 0.1;
constexpr double kDeepDifference = 4;
double doublings(int64_t a, int64_t b);
inline double unless(bool same, double cost) { return same ? 0 : cost; }

}  // namespace hone
