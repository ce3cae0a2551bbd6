// All the kernels that Hone can make for one workload on one target.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "kernels/space/family.h"

namespace hone {

class Catalog {
 public:
  struct Entry {
    const Family* family;
    Space space;
  };

  // The catalogs of the problems that finalists are adapted from, which many lookups can share.
  // Thread-safe.
  class Sources {
   public:
    const Catalog& of(const Families& families, const Problem& source);

   private:
    std::mutex mutex_;
    std::map<std::string, std::shared_ptr<const Catalog>> catalogs_;
  };

  // The `families` that serve the workload, and that a Query's choice of `only` allows.
  // Rejects a choice that leaves none, with each family's reason.
  static Families require_served(const Workload& workload, const Target& target,
                                 const std::string& only, const Families& families);

  // It holds the families that require_served() gives.
  Catalog(const Workload& workload, const Target& target, const std::string& only = "",
          const Families& families = all_families());
  // This one also holds the families that serve only when they are named.
  static Catalog of_every_family(const Workload& workload, const Target& target,
                                 const Families& families = all_families());

  const Workload& workload() const { return workload_; }
  const std::vector<Entry>& entries() const { return entries_; }
  // The result is null if the family is not in the catalog.
  const Entry* find(const std::string& family) const;

  // Valid and distinct: each family's default, the most promising first, then the other guesses
  // that have a chance to win within `max_error`. The long shots are left out.
  std::vector<Candidate> starting_points(double max_error) const;
  // Gives the defaults of the families that look far slower than the most promising.
  std::vector<Candidate> long_shots(double max_error) const;
  // The most promising guess that should meet `max_error`, or else the most exact.
  const Candidate& default_candidate(double max_error) const;
  const Candidate& default_candidate() const {
    return default_candidate(default_max_error(workload_.out));
  }

  bool contains(const Candidate& candidate) const;
  Program generate(const Candidate& candidate) const;
  // Tells whether `program_id` names what `candidate` generates today.
  bool is_current(const Candidate& candidate, const std::string& program_id) const;

  // The valid config nearest to `base` that has the values of `settings`. Rejects unknown knobs and
  // values, and settings that no valid config has.
  Candidate with_settings(const Candidate& base, const Config& settings) const;

  // Gives what a finalist of `source`, which met `max_error` there, becomes here. Empty if its
  // family is not in the catalog, or if it promises much less here or too much error.
  std::optional<Candidate> adapted(const Candidate& finalist, const Problem& source, bool won,
                                   double max_error, Sources& sources) const;

 private:
  Catalog(const Families& serving, const Workload& workload, const Target& target);

  // Chooses within one family, or among all if `family` is empty.
  const Candidate& first_choice(double max_error, const std::string& family) const;
  double default_cycles(double max_error) const;
  // The guess within these bounds that shares most values with `candidate`, and its cycles.
  std::optional<std::pair<Config, double>> closest_guess(const Candidate& candidate,
                                                         double most_cycles,
                                                         double max_error) const;

  Workload workload_;
  Target target_;  // The families see this one, which may have more threads than will run.
  int threads_;
  std::vector<Entry> entries_;
  // The key is a guess's cycles, and each comes with its error.
  std::multimap<double, std::pair<Candidate, double>> guesses_;
};

}  // namespace hone
