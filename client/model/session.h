// One command's work on a whole model for one target: it finds, builds, checks and packs the
// kernels of the model's plans, and remembers each.
#pragma once

#include "client/commands/options.h"
#include "client/service/service.h"
#include "graph/run/loaded_plan.h"
#include "schema/plan_record.h"

namespace hone {

// Reads the command's model and remarks on its notes. Rejects one that cannot run.
std::shared_ptr<const graph::Lowered> read_whole_model(const Options& options);

class ModelSession {
 public:
  // The options have one instruction set at most. Throws unless this machine or a worker can run
  // its code.
  // One that takes no times needs a worker only for code that cannot run here.
  ModelSession(std::shared_ptr<const graph::Lowered> model, Options options,
               bool takes_times = true);

  const Options& options() const { return options_; }
  const Target& target() const { return target_; }
  const Device& device() const { return device_; }
  // Tells whether this machine has the target.
  bool is_on_target() const;
  // Tells whether a worker runs its plans.
  bool is_remote() const { return is_remote_; }
  // Tells whether its plans' times are the target's.
  bool can_time() const { return is_remote_ || is_on_target(); }
  const std::string& key() const { return key_; }
  std::shared_ptr<const graph::Plan> plan(const Config& choices) const;
  Problem problem(const Workload& workload) const {
    return {workload, target_, options_.settings.cache};
  }
  CompileCache& cache() { return cache_; }

  // It is empty unless this release still generates all of its kernels.
  std::optional<PlanRecord> stored_record() const;
  // These give a kernel for each workload of the plan. Those of a record come first, and then the
  // database's.
  std::vector<Answer> best_answers(const graph::Plan& plan,
                                   const std::optional<PlanRecord>& record = {}) const;
  std::vector<Answer> default_answers(const graph::Plan& plan) const;

  // It leaves out the code that does not compile, if that is only `tentative`.
  graph::Kernels build(const std::vector<Answer>& answers, bool tentative = false);
  graph::LoadedPlan load(std::shared_ptr<const graph::Plan> plan,
                         const std::vector<Answer>& answers);
  graph::LoadedPlan replace(const graph::LoadedPlan& plan, const graph::Kernels& kernels) {
    return plan.with(kernels, &constants_);
  }
  // Has the worker verify or probe these kernels.
  std::vector<Outcome> check_remotely(const std::vector<Answer>& answers,
                                      PlanRun::Purpose purpose) const;
  // Says for each kernel that fails its check why it does.
  std::map<std::string, std::string> faults_of(const graph::Kernels& kernels);
  // A kernel that fails gives way to the default, which must pass.
  graph::LoadedPlan checked(const graph::LoadedPlan& plan);
  // Gives the plan that the database has for the model, checked and with nothing tuned.
  graph::LoadedPlan best_known(const std::optional<PlanRecord>& record);

 private:
  graph::Worker worker() const;
  bool has_worker() const;
  Answer current(Answer answer) const;
  Answer default_for(const Workload& workload, std::string note) const;

  Options options_;
  std::shared_ptr<const graph::Plan> usual_;
  std::string key_;
  Target target_;
  Device device_;
  bool is_remote_ = false;
  Need need_ = Need::records;  // Only a server knows a board that has tuned nothing yet.
  CompileCache cache_;
  graph::ConstantBytes constants_;
};

}  // namespace hone
