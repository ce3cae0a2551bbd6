// A plan whose kernels are loaded on this machine, with their weights packed. Or else they are for
// a worker, which gets them at each run.
#pragma once

#include <mutex>

#include "graph/plan/arena.h"
#include "kernels/compile/compile_cache.h"
#include "kernels/runtime/executable.h"
#include "kernels/runtime/indices.h"
#include "schema/answer.h"
#include "schema/plan_run.h"

namespace hone::graph {

// Carries out a run, with its data, on a worker.
using Worker = std::function<PlanResult(const PlanRun&, const std::string& data)>;

struct LoadedKernel {
  LoadedKernel(Answer chosen, Library built, Device place = {});
  LoadedKernel(Answer chosen, Worker elsewhere);

  Answer answer;
  Library library;
  Device device;
  std::unique_ptr<Executable> executable;
  Worker worker;  // With one, it has no library and no executable.
};
// The key is the workload's text.
using Kernels = std::map<std::string, std::shared_ptr<const LoadedKernel>>;

// Remembers the bytes of a model's constants, which several plans and kernels may want. It is
// thread-safe.
class ConstantBytes {
 public:
  const Bytes& of(Term constant);

 private:
  std::mutex mutex_;
  std::map<size_t, Bytes> known_;  // The key is a term's place.
};

// Says where one of a step's buffers is. Of the weights, `index` counts the plan's blocks.
struct Location {
  enum class Space { nowhere, workspace, weights, input, output, slots };

  Space space = Space::nowhere;
  size_t index = 0;
  int64_t offset = 0;
  int slot = -1;  // If not negative, this formula adds to the offset.
};

class Replay;

// Several threads may run it at once, each with a workspace of its own. On a GPU they take turns at
// one that the plan keeps.
class LoadedPlan {
 public:
  struct Block {
    Memory memory;
    int64_t bytes = 0;
  };

  // `kernels` has one for each workload. Rejects weights with which a result could be wrong.
  LoadedPlan(std::shared_ptr<const Plan> plan, const Kernels& kernels,
             ConstantBytes* constants = nullptr);
  // Gives the plan with some of its kernels replaced. It shares the others' weights.
  LoadedPlan with(const Kernels& others, ConstantBytes* constants = nullptr) const;

  // Equal blocks of weights, of all the plans in this process that call this, become one.
  void share_weights();

  bool is_remote() const { return !steps_.empty() && steps_[0].kernel->worker; }
  // A remote plan has no packed weights until it is given them, one step's after the other.
  void take_packed(std::string_view packed);

  const Plan& plan() const { return *plan_; }
  const Arena& arena() const { return arena_; }
  const Kernels& kernels() const { return kernels_; }
  // First comes a block for each step, and then one for each of the plan's buffers.
  const std::vector<Block>& weights() const { return weights_; }
  int64_t weight_bytes() const;
  View contents(const Block& block) const;
  // Without steps, it is on the host.
  Device device() const { return steps_.empty() ? Device{} : steps_[0].kernel->device; }
  // These go by the buffers of the step's Program.
  const std::vector<Location>& locations(size_t step) const { return steps_[step].locations; }
  const hone_compiled::IndexCheck& index_check(size_t step) const { return steps_[step].check; }

  // Gives memory as its kernels like it, or null if it has none.
  Memory allocate(int64_t bytes) const;
  // `threads` is null or a `const hone_threads*`. Rejects an index that is out of range. `seconds`
  // is empty, or gets each step's time. `sizes` has one within each of the model's ranges.
  //
  // On a GPU it takes no workspace, and each tensor may be there or on the host.
  void run(std::span<const int64_t> sizes, std::span<const void* const> inputs,
           std::span<void* const> outputs, void* workspace, void* threads = nullptr,
           std::span<double> seconds = {}) const;
  // This is for a GPU. It returns once the work is in the stream, unless there are indices to
  // check.
  void run_in(void* stream, std::span<const void* const> inputs,
              std::span<void* const> outputs) const;

 private:
  friend class Replay;

  // The spaces of a Location start here.
  struct Bases {
    std::span<const void* const> inputs;
    std::span<void* const> outputs;
    void* workspace;
    int64_t* slots;
  };
  struct Step {
    const LoadedKernel* kernel = nullptr;
    std::vector<Location> locations;
    hone_compiled::IndexCheck check;
  };

  void take(const Kernels& kernels, ConstantBytes* constants);
  void pack(size_t step, ConstantBytes* constants);
  Location locate(size_t step, Role role) const;
  Addresses addresses_of(size_t step, const Bases& bases) const;
  void check_indices(size_t step, const void* indices, const int64_t* slots) const;
  // The executables of all steps share their device's memory.
  const Executable& any_executable() const { return *steps_.at(0).kernel->executable; }

  std::shared_ptr<const Plan> plan_;
  Kernels kernels_;
  Arena arena_;
  std::vector<Step> steps_;
  std::vector<Block> weights_;
  std::shared_ptr<Replay> replay_;  // Only a GPU has one. It ends before the weights are freed.
};

}  // namespace hone::graph
