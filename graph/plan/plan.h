// A Plan is a model as a list of workloads, with the place of each operand. See docs/models.md.
#pragma once

#include "graph/lowering.h"
#include "kernels/space/space.h"

namespace hone::graph {

enum class Home { arena, constant, input, output };

struct PlanBuffer {
  Home home = Home::arena;
  int64_t bytes = 0;
  size_t port = 0;  // An input or an output has this place among the model's.
  Term constant;
};

struct Place {
  size_t buffer = 0;
  int64_t offset = 0;  // It counts bytes.
  int slot = -1;       // If not negative, this formula gives the offset.
};

struct PlanStep {
  std::string name;  // This is the name of its convolution or product, or else of its last node.
  Workload workload;
  std::string text;  // This is the workload's.
  std::map<Role, Place> operands;
  std::map<Role, Term> constants;  // These are packed.
  // If not 0, the step's indices come from the model's inputs, and are checked against this size.
  int64_t index_limit = 0;
  int first_size =
      -1;  // If its workload has ranges, the formulas from this one on give their sizes.
};

struct Plan {
  std::shared_ptr<const Lowered> model;
  Config choices;
  BackendId backend = kHostBackend;
  std::vector<PlanBuffer> buffers;
  std::vector<PlanStep> steps;
  // With ranges, the buffers are those of the largest sizes.
  Formulas formulas;

  // Lists the distinct workloads, in the order of their first steps.
  std::vector<CountedWorkload> workloads() const;
};

// These are the choices of layout and fusion that only timing can settle. The first value of each
// is the usual one.
const std::vector<Knob>& plan_knobs();

// A choice that is left out, or that this release does not know, has its usual value. Rejects a
// model that the back end cannot run.
std::shared_ptr<const Plan> make_plan(std::shared_ptr<const Lowered> model,
                                      const Config& choices = {}, BackendId backend = kHostBackend);

}  // namespace hone::graph
