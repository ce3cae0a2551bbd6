// One implementation of one workload, set up and ready to be timed.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "schema/elements.h"

namespace hone::bench {

// The functions own all that they need.
struct Contender {
  std::string name;
  std::function<void()> run;      // Nothing but what is timed.
  std::function<Bytes()> output;  // Of the last run, in the workload's layout.
};

// Warms the caches for 2 ms, and gives the median microseconds of the runs of the next 4 ms. Each
// part goes on to three runs unless they are long.
double take_turn(const Contender& contender);

// For each contender, its time in each round. In a round every contender has one turn.
std::vector<std::vector<double>> interleave(const std::vector<Contender>& contenders, int rounds);

}  // namespace hone::bench
