// What a client asks of a worker about a whole model: to verify its kernels, to pack their weights,
// or to run and time its plans. It holds workloads, configs and numbers, and no code. The server
// generates the Programs, and the worker's runner checks each place against its buffer's size.
#pragma once

#include "schema/lease.h"

namespace hone {

// The weights, inputs and results of all runs in a server together have no more.
constexpr int64_t kMostPlanRunBytes = int64_t{4} << 30;
// They travel in pieces of this size.
constexpr size_t kPlanPieceBytes = 1 << 20;

struct PlanRun {
  enum class Purpose {
    verify,  // A worker remembers what has passed.
    probe,   // It verifies and times each kernel alone.
    pack,    // The result has the packed weights of each step.
    run      // The result has the blocks that are returned, and then any times.
  };
  struct Kernel {
    Workload workload;
    Candidate candidate;
    std::string program_id;
    double max_error = 0;
  };
  // This is memory on the device.
  struct Block {
    int64_t bytes = 0;
    int64_t source = -1;  // Unless it is negative, the request's data has its contents there.
    bool is_returned = false;
  };
  struct Place {
    size_t block = 0;
    int64_t offset = 0;
  };
  // The maps' keys are the names of roles.
  struct Step {
    std::string name;
    size_t kernel = 0;
    std::map<std::string, int64_t> constants;  // The request's data has them there.
    std::map<std::string, Place> places;
    Shape sizes;
    int64_t index_limit = 0;  // With 0, its indices need no check.
  };
  using Steps = std::vector<Step>;

  Purpose purpose = Purpose::verify;
  std::vector<Kernel> kernels;
  std::vector<Block> blocks;
  std::vector<Steps> plans;
  // The plans are timed in turns for about so long. Each turn gives a double for each step of each.
  double seconds = 0;

  bool has_plans() const { return purpose == Purpose::pack || purpose == Purpose::run; }
};

struct PlanResult {
  // There is one for each kernel, or with plans one for the whole.
  std::vector<Outcome> outcomes;
  std::string data;
};

// Gives the size of the result without its times. The lease has the kernels' Programs.
int64_t result_bytes(const PlanRun& run, const Lease& lease);

std::string to_json_text(const PlanRun& run);
// Rejects a run that is too large, or that refers to kernels or blocks which it lacks.
PlanRun parse_plan_run(std::string_view text);

}  // namespace hone
