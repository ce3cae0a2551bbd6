// One workload on one target, from its first trial to the end of its finals.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <set>

#include "schema/lease.h"
#include "server/jobs/budget.h"
#include "server/jobs/finals.h"
#include "server/jobs/vendors.h"
#include "server/search/search.h"
#include "store/store.h"

namespace hone {

// Times are in seconds on the caller's clock.
class Tuning {
 public:
  enum class Stage { searching, finals_due, in_finals, done };

  // Takes up the problem's stored trials. Those of the job itself count against its budget. With
  // `quickly`, the search gets fewer priors.
  Tuning(const JobRecord& job, size_t item, const Store& store, const Families& families,
         Budget budget, bool quickly = false);
  // One that times the default and no more. It has no finals, and is not for the store.
  static std::shared_ptr<Tuning> probe(const Problem& problem, const Families& families,
                                       double now);

  bool is_probe() const { return is_probe_; }
  // Its position in its job.
  size_t item() const { return item_; }
  const Problem& problem() const { return problem_; }
  Budget& budget() { return budget_; }
  Stage stage() const { return stage_; }
  int64_t trials() const { return trials_; }
  // It runs from 0 to 1.
  double progress(double now) const;

  // Tells whether the search may lend another trial.
  bool wants_trials() const;
  // A batch for a worker that builds so many at once. Each candidate must come back through
  // `record` or `give_back`. No Program is lent twice: `busy` has the ids of those that are out
  // now, for any job. See Search for `quickly`.
  std::vector<Entrant> take(size_t parallel_builds, std::set<std::string> busy, double now,
                            bool quickly);
  // As if `take` had given it. Empty if this release would not generate that Program.
  std::optional<Entrant> take_again(const Candidate& candidate, const std::string& program_id);
  void give_back(const Candidate& candidate);
  // Notes that a worker vanished while it held `candidate`, or the finals if that is null. False
  // once this has happened too often to try again.
  bool forgive_loss(const Candidate* candidate);
  // The default, which is timed beside every candidate.
  const Program& yardstick() const { return yardstick_; }
  const std::string& yardstick_id() const { return yardstick_id_; }
  // As a Lease's.
  double too_slow() const;

  // Takes in a search or vendor trial of this problem, its own or another job's.
  void record(const Trial& trial, bool own);

  // Ends the search if its budget is spent, or it has nothing left to try.
  void advance(double now);
  void end_search();

  // The caller measures the entrants and then calls `finish`, or else `postpone_finals`.
  std::vector<Entrant> begin_finals(const Store& store, double seconds_available);
  void postpone_finals() { stage_ = Stage::finals_due; }
  void finish(const std::vector<Entrant>& entrants, const std::vector<Outcome>& outcomes);
  // Notes the vendor's time in each.
  void add_vendor(std::vector<Finalist>& finalists) const;
  // Why the finals decided nothing, or a vendor's library that could take the workload has no time.
  // Empty otherwise.
  std::string note() const;
  // The fastest trial as a provisional best, for when the finals cannot take place. Empty if it has
  // failed since, through its own fault.
  std::optional<Finalist> unraced_leader(const Store& store) const;
  // Tells whether the finals passed a kernel of the family and within the bound that the job asked
  // for.
  bool confirmed() const { return confirmed_; }

  // Why no candidate passed, or empty if one did.
  std::string failure() const;
  // Says how a machine's fault kept kernels from being measured, or empty if none did.
  std::string fault() const;
  // The config of the fastest trial so far, or empty if there is none.
  std::string leader() const;
  // Its time, or 0.
  double leader_us() const { return history_.ranking().empty() ? 0 : history_.ranking()[0].score; }

 private:
  Tuning(const Problem& problem, const JobSettings& settings, const Families& families,
         Budget budget);

  void take_up_stored_trials(const Store& store, int64_t job);
  void learn(const Trial& trial);
  void count_failure(const Outcome& outcome, const Provenance& provenance = {});
  bool stops_on_plateau() const;

  Problem problem_;
  size_t item_ = 0;
  JobSettings settings_;
  double max_error_;
  Catalog all_;
  Catalog searched_;  // Only the families that the job allows.
  Program yardstick_;
  std::string yardstick_id_;
  Vendors vendors_;
  History history_;
  std::map<std::string, Outcome> by_program_;
  std::unique_ptr<Search> search_;

  Stage stage_ = Stage::searching;
  Budget budget_;
  int64_t trials_ = 0;
  int64_t lent_ = 0;
  int64_t last_gain_ = 0;  // The trial that last improved on the lead.
  bool is_probe_ = false;
  bool exhausted_ = false;
  bool lends_singly_ = false;  // After a loss, until all that came back has gone out again.
  bool confirmed_ = false;
  bool kept_bests_ = false;         // Because the finals were contended.
  std::deque<Candidate> returned_;  // Given back, or waiting for their Program's result.
  std::map<std::string, int> losses_;
  int64_t faults_ = 0;  // The trials that a machine's fault has cost.
  std::string first_fault_;
  // Each has its count and its first reason.
  std::map<Status, std::pair<int64_t, std::string>> failures_;
};

}  // namespace hone
