// Carries out leases: builds the Programs, verifies each in the runner, and times those that pass.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "kernels/compile/compile_cache.h"
#include "kernels/runtime/device_lock.h"
#include "schema/lease.h"
#include "worker/builder.h"
#include "worker/runner/runner.h"
#include "worker/timing/cooling.h"
#include "worker/timing/rounds.h"

namespace hone {

class Evaluator {
 public:
  // `runner_program` is hone-worker. The cache must outlive the evaluator.
  Evaluator(CompileCache& cache, Path runner_program, int parallel_builds, Device device = {},
            Cooling cooling = {});

  // Hands over each search trial as it ends, and the finals all at once. Returns early, and reports
  // no more, when `keep_waiting` gives up.
  using Reporter = std::function<void(std::vector<Report>)>;
  void evaluate(const Lease& lease, const Reporter& report, const KeepWaiting& keep_waiting);

  // This is for a `build_only` lease. Empty if `keep_waiting` gives up.
  Binaries build(const Lease& lease, const KeepWaiting& keep_waiting);

  // These move the pieces of a PlanRun's data and result. They throw Recalled.
  struct Carrier {
    std::function<std::string(int64_t at)> fetch;
    std::function<void(int64_t at, std::string piece)> deliver;
  };
  // This is for a lease with a `plan_run`. It is in plan_leases.cc.
  void run_plans(const Lease& lease, const Carrier& carrier, const Reporter& report,
                 const KeepWaiting& keep_waiting);

  // From now on, `observer` hears of the waits for devices that other processes hold.
  void observe_waits(WaitObserver observer) { wait_observer_ = std::move(observer); }

  // Ends the runner, and frees its tensors and the reference result.
  void rest();

 private:
  // One Program of the lease, in the runner's slot of the same number.
  struct Subject {
    size_t slot = 0;
    const Program* program = nullptr;
    double max_error = 0;
    std::optional<Build> build;
    Outcome outcome;  // Ok until something fails.
    bool loaded = false;
  };

  std::vector<Build> build_all(const Lease& lease, const KeepWaiting& keep_waiting);
  Outcome check_alone(const Lease& lease, size_t entry, const KeepWaiting& keep_waiting);
  Outcome remembered_check(const Lease& lease, size_t entry, const Library& library,
                           const KeepWaiting& keep_waiting);
  Outcome run_in_runner(const Lease& lease, int64_t result_size, const std::vector<Build>& builds,
                        const Carrier& carrier, const KeepWaiting& keep_waiting);

  void carry_out(const Reporter& report);
  void await_build(Subject& subject);
  void search(const Reporter& report);
  void finals(const Reporter& report);
  void race(const std::vector<Subject*>& subjects, double turn_seconds, double seconds,
            int most_rounds);
  bool try_race(const std::vector<Subject*>& subjects, double turn_seconds, double seconds,
                int most_rounds);
  bool is_too_slow(const std::vector<RoundSamples>& sampled) const;
  bool checks_quickly() const;
  Outcome ready_runner();
  Outcome run_trusted();
  bool load(Subject& subject);
  std::optional<RunnerReply> call(Subject& subject, RunnerRequest request);

  CompileCache& cache_;
  Path runner_program_;
  int parallel_builds_;
  Device device_;
  Cooling cooling_;
  WaitObserver wait_observer_;
  std::optional<Runner> runner_;
  ReferenceFile reference_file_;
  std::string failed_yardstick_;  // It is not worth a crash or a timeout in every lease.

  // These concern the lease in hand.
  const Lease* lease_ = nullptr;
  KeepWaiting keep_waiting_;
  std::vector<Subject> subjects_;
  std::optional<Subject> trusted_;
  std::optional<Library> referee_;  // Where it did not build, the host does its work.
  Builder* builder_ = nullptr;
  std::optional<Outcome> prepared_;  // This says whether the runner has the reference result.
};

}  // namespace hone
