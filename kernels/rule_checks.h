// Holds a kernel for floats to the rules of docs/numbers.md, on inputs that can break them.
//
// A small workload has every output checked. A large one has a spread of output channels checked,
// at every pixel if there is time for that, so the cost stays near that of a few runs.
#pragma once

#include <string>
#include <vector>

#include "kernels/hard_inputs.h"
#include "kernels/runtime.h"

namespace hone {

class RuleChecks {
 public:
  // `usual` are the workload's ordinary inputs, and must outlive this.
  RuleChecks(const Workload& workload, const TensorBytes& usual, uint64_t seed = 1);

  // The first breach in words, or empty. The kernel has just run on the usual inputs. This leaves
  // others in the tensors.
  std::string breach(Tensors& tensors, Kernel& kernel, double max_error) const;

 private:
  // One output, and what bounds its error.
  struct Probe {
    int64_t at;
    double expected;
    double reach;     // The sum of its weights' magnitudes, times the largest input that it reads.
    double rounding;  // What the epilogue may add to the error.
  };
  struct Run {
    WeightKind weights;
    Bytes input;
    std::vector<Probe> probes;
  };

  void add_runs(WeightKind weights, std::vector<InputKind> kinds, HardInputs& maker);
  Bytes weights_of(WeightKind kind) const;
  std::vector<Probe> probes_for(const Bytes& input, const Bytes& weights);
  Probe probe(int64_t at, int64_t channel, double sum, double reach) const;
  std::string judge(const Run& run, const Bytes& output, double max_error) const;
  std::string dependence(Tensors& tensors, Kernel& kernel) const;

  Workload workload_;
  Windows windows_;
  const TensorBytes& usual_;
  std::mt19937_64 random_;
  std::vector<int64_t> channels_;  // That are checked.
  std::vector<Run> runs_;
  std::vector<bool> is_spoilt_;  // For each sample of `spoilt_`, if there are several.
  Bytes spoilt_;
};

}  // namespace hone
