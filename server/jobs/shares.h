// Divides a job's time among its items, by how much of the model's time each could still win: its
// count, times the gap between its time and the device's roofline.
//
// An item that has no time yet is taken to be as far from the roofline as those that have.
#pragma once

#include <map>
#include <vector>

#include "kernels/lookup/roofline.h"
#include "schema/job.h"

namespace hone {

class Shares {
 public:
  Shares() = default;
  Shares(const JobRecord& job, const Families& families);

  // These are to be timed for the rooflines. Empty if the job is too short for that, or has nothing
  // to divide.
  const std::vector<Problem>& probes() const { return probes_; }
  void note_probe(const Problem& probe, double time_us);
  // The best that is known of the item.
  void note_time(size_t item, double time_us);

  // `items` is not empty.
  size_t heaviest(const std::vector<size_t>& items) const;
  // Gives the item's part of `seconds`, which it shares with `others`.
  double seconds_for(size_t item, const std::vector<size_t>& others, double seconds) const;

 private:
  using Key = std::pair<std::string, DataType>;  // The string is the target's name.
  struct Item {
    size_t roof = 0;
    Demand demand;
    double count = 1;
    double time_us = 0;
  };
  struct Roof {
    Roofline line;
    int probes_timed = 0;
    // Both limits have to be, before a time can be held against them.
    bool is_measured() const { return probes_timed == 2; }
  };

  std::vector<double> weights() const;

  std::map<Key, size_t> roof_numbers_;
  std::vector<Roof> roofs_;
  std::vector<Item> items_;
  std::vector<Problem> probes_;
};

}  // namespace hone
