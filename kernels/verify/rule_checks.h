// Holds a kernel for floats to the rules of docs/numbers.md, on inputs that can break them.
//
// A small workload has every output checked. A large one has a spread of output channels checked,
// at every pixel if there is time for that, so the cost stays near that of a few runs.
#pragma once

#include <string>
#include <vector>

#include "kernels/verify/hard_inputs.h"
#include "kernels/verify/seeded_reference.h"

namespace hone {

class RuleChecks {
 public:
  // `usual` must outlive this.
  RuleChecks(const Workload& workload, const SeededReference& usual, uint64_t seed = 1);

  // The first breach in words, or empty. The kernel has just run on the usual inputs. This leaves
  // others in the tensors.
  std::string breach(Tensors& tensors, Kernel& kernel, double max_error);

 private:
  // One output, and what bounds its error.
  struct Probe {
    int64_t at;
    double expected;
    double reach;     // The sum of its weights' magnitudes, times the largest input that it reads.
    double rounding;  // This is what the epilogue may add to the error.
  };
  // Its input and its probes are made when they are first needed.
  struct Run {
    WeightKind weights;
    std::vector<InputKind> kinds;
    uint64_t seed;
    Bytes input;  // Stays empty if it would add much to the tensors' memory.
    std::vector<Probe> probes;
  };

  void add_runs(WeightKind weights, const std::vector<InputKind>& kinds);
  void set_input(Run& run, Tensors& tensors) const;
  std::vector<Probe> probes_for(const Tensors& tensors);
  Probe probe(int64_t at, double bias, double residual, double sum, double reach) const;
  std::string judge(const Run& run, const View& output, double max_error) const;
  std::string dependence(Tensors& tensors, Kernel& kernel) const;

  Workload workload_;
  Windows windows_;
  const SeededReference& usual_;
  uint64_t seed_;
  std::mt19937_64 random_;
  std::vector<int64_t> channels_;  // Only these are checked.
  std::vector<Run> runs_;
  std::vector<bool> is_spoilt_;  // Each sample has one, if there are several.
};

}  // namespace hone
