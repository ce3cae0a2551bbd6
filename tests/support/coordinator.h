// The coordinator against made-up workers and a made-up clock.
#pragma once

#include <set>

#include "kernels/lookup/lookup.h"
#include "schema/ops/gemm.h"
#include "server/coordinator/coordinator.h"
#include "tests/support/support.h"
#include "tests/support/toy_family.h"

namespace hone::test {

class CoordinatorTest : public testing::Test {
 protected:
  CoordinatorTest() { restart(); }

  void restart_alone(CoordinatorOptions options = {}) {
    options.families = &families_;
    options.clock = [this] { return now_; };
    coordinator_.emplace(store_, options);
  }
  void restart() {
    restart_alone();
    ask("a");
  }
  void pass(double seconds) {
    now_ += seconds;
    coordinator_->tick();
  }
  WorkerInfo worker(const std::string& id) const {
    return special_.contains(id)
               ? special_.at(id)
               : WorkerInfo{id, id, {made_up_target()}, "cc", {kProgramVersion}, 2};
  }
  std::optional<Lease> ask(const std::string& id) { return coordinator_->sync({worker(id)}).lease; }

  int64_t submit(const JobSettings& settings, int workloads = 1) {
    JobRequest request{{}, {{}}, settings};
    for (int m = 1; m <= workloads; ++m) request.workloads.push_back({{Gemm{.m = m}}});
    return coordinator_->jobs().submit(request);
  }

  void carry_out(const std::string& id, const Lease& lease) {
    for (size_t entry = 0; entry < lease.entries.size(); ++entry) {
      now_ += entry_seconds_;
      const Outcome outcome = measure_(lease.entries[entry].program, lease.phase);
      if (!coordinator_->sync({worker(id), lease.id, {{entry, outcome}}}).keep_lease) return;
    }
  }

  JobStatus finish(int64_t job, const std::string& id = "a") {
    for (int step = 0; step < 10000 && coordinator_->jobs().is_running(job); ++step) {
      if (const std::optional<Lease> lease = ask(id)) carry_out(id, *lease);
      now_ += 0.01;
      coordinator_->tick();
    }
    return status(job);
  }
  JobStatus status(int64_t job) const {
    JobStatus now = coordinator_->jobs().status(job);
    now.results = results_of(store_.finals, now.record, families_);
    return now;
  }

  std::vector<std::string> searched() const {
    std::vector<std::string> configs;
    for (const Trial& trial : store_.trials.list({})) {
      if (trial.phase == Phase::search) configs.push_back(to_text(trial.candidate.config));
    }
    return configs;
  }
  size_t distinct() const {
    const std::vector<std::string> all = searched();
    return std::set(all.begin(), all.end()).size();
  }

  ScratchFolder folder_;
  Store store_ = Store::open_for_writing(folder_.path() / "test.db");
  ToyFamily family_;
  Families families_ = {&family_};
  double now_ = 0;
  double entry_seconds_ = 0.2;
  std::function<Outcome(const Program&, Phase)> measure_ = [](const Program& program, Phase) {
    return ToyFamily::outcome(program);
  };
  std::map<std::string, WorkerInfo> special_;
  std::optional<Coordinator> coordinator_;
};

}  // namespace hone::test
