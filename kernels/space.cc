#include "kernels/space.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "base/error.h"

namespace hone {
namespace {

constexpr double kNever = std::numeric_limits<double>::infinity();

// The position of the value that is equal or, for a number, closest.
std::optional<size_t> closest_rank(const Knob& knob, const KnobValue& wanted) {
  std::optional<size_t> best;
  double best_gap = kNever;
  const auto* number = std::get_if<int64_t>(&wanted);
  for (size_t rank = 0; rank < knob.values.size(); ++rank) {
    if (knob.values[rank] == wanted) return rank;
    const auto* other = std::get_if<int64_t>(&knob.values[rank]);
    if (number == nullptr || other == nullptr) continue;
    const double gap = std::abs(static_cast<double>(*number) - static_cast<double>(*other));
    if (gap < best_gap) {
      best_gap = gap;
      best = rank;
    }
  }
  return best;
}

// What it costs `nearest` to give the knob each of its values.
std::vector<double> costs_of(const Knob& knob, const Config& wish, const Config& fixed) {
  std::vector<double> costs(knob.values.size(), 0);
  const auto wished = wish.find(knob.name);
  const auto centre = wished == wish.end() ? std::nullopt : closest_rank(knob, wished->second);
  for (size_t rank = 0; rank < costs.size(); ++rank) {
    if (const auto pin = fixed.find(knob.name); pin != fixed.end()) {
      costs[rank] = pin->second == knob.values[rank] ? 0 : kNever;
    } else if (centre) {
      costs[rank] = std::abs(static_cast<double>(rank) - static_cast<double>(*centre));
    }
  }
  return costs;
}

}  // namespace

Knob number_knob(std::string name, const std::vector<int64_t>& values) {
  return {std::move(name), {values.begin(), values.end()}};
}

Space::Space(std::vector<Knob> knobs, std::vector<Constraint> constraints)
    : knobs_(std::move(knobs)),
      constraints_(std::move(constraints)),
      decided_by_(knobs_.size()),
      last_reader_(knobs_.size(), 0) {
  for (const Constraint& rule : constraints_) {
    std::vector<size_t>& read = knobs_read_.emplace_back();
    for (const std::string& name : rule.knobs) {
      const auto knob = std::find_if(knobs_.begin(), knobs_.end(),
                                     [&](const Knob& each) { return each.name == name; });
      if (knob == knobs_.end()) fail("a constraint reads the unknown knob {}", name);
      read.push_back(knob - knobs_.begin());
    }
    const size_t last = *std::max_element(read.begin(), read.end());
    decided_by_[last].push_back(knobs_read_.size() - 1);
    for (const size_t knob : read) last_reader_[knob] = std::max(last_reader_[knob], last);
  }
  Ranks none;
  size_ = count(none);
}

Config Space::config_of(const Ranks& ranks) const {
  Config config;
  for (size_t i = 0; i < knobs_.size(); ++i) config[knobs_[i].name] = knobs_[i].values[ranks[i]];
  return config;
}

bool Space::last_is_allowed(const Ranks& ranks) const {
  std::vector<int64_t> values;
  for (const size_t rule : decided_by_[ranks.size() - 1]) {
    values.clear();
    for (const size_t knob : knobs_read_[rule]) {
      const auto* number = std::get_if<int64_t>(&knobs_[knob].values[ranks[knob]]);
      values.push_back(number != nullptr ? *number : static_cast<int64_t>(ranks[knob]));
    }
    if (!constraints_[rule].holds(values)) return false;
  }
  return true;
}

Space::Ranks Space::state_of(const Ranks& ranks) const {
  Ranks state = ranks;
  for (size_t knob = 0; knob < state.size(); ++knob) {
    if (last_reader_[knob] < ranks.size()) state[knob] = 0;
  }
  return state;
}

uint64_t Space::count(Ranks& ranks) {
  if (ranks.size() == knobs_.size()) return 1;
  Ranks state = state_of(ranks);
  if (const auto known = completions_.find(state); known != completions_.end())
    return known->second;
  const size_t choices = knobs_[ranks.size()].values.size();
  uint64_t total = 0;
  for (ranks.push_back(0); ranks.back() < choices; ++ranks.back()) {
    if (last_is_allowed(ranks) && __builtin_add_overflow(total, count(ranks), &total)) {
      fail("the space has more than 2^64 configs");
    }
  }
  ranks.pop_back();
  completions_.emplace(std::move(state), total);
  return total;
}

uint64_t Space::completions(const Ranks& ranks) const {
  if (!last_is_allowed(ranks)) return 0;
  return ranks.size() == knobs_.size() ? 1 : completions_.at(state_of(ranks));
}

Config Space::at(uint64_t index) const {
  if (index >= size_) fail("config {} is outside a space of {}", index, size_);
  Ranks ranks;
  while (ranks.size() < knobs_.size()) {
    for (ranks.push_back(0); index >= completions(ranks); ++ranks.back()) {
      index -= completions(ranks);
    }
  }
  return config_of(ranks);
}

bool Space::contains(const Config& config) const {
  Ranks ranks;
  for (const Knob& knob : knobs_) {
    const auto value = config.find(knob.name);
    if (value == config.end()) return false;
    ranks.push_back(std::find(knob.values.begin(), knob.values.end(), value->second) -
                    knob.values.begin());
    if (ranks.back() == knob.values.size() || !last_is_allowed(ranks)) return false;
  }
  return config.size() == knobs_.size();
}

std::optional<Config> Space::nearest(const Config& wish, const Config& fixed) const {
  std::vector<std::vector<double>> costs;
  std::vector<Ranks> cheapest_first;
  for (const Knob& knob : knobs_) {
    const std::vector<double>& cost = costs.emplace_back(costs_of(knob, wish, fixed));
    Ranks& order = cheapest_first.emplace_back(cost.size());
    std::iota(order.begin(), order.end(), 0);
    std::stable_sort(order.begin(), order.end(),
                     [&](size_t a, size_t b) { return cost[a] < cost[b]; });
  }

  // Branch and bound. A state that was reached more cheaply before has nothing new below it.
  std::optional<Config> best;
  double best_cost = kNever;
  std::map<Ranks, double> reached;
  Ranks ranks;
  const std::function<void(double)> descend = [&](double spent) {
    const size_t level = ranks.size();
    if (level == knobs_.size()) {
      best = config_of(ranks);
      best_cost = spent;
      return;
    }
    const auto [visit, first] = reached.emplace(state_of(ranks), spent);
    if (!first && visit->second <= spent) return;
    visit->second = spent;
    for (const size_t rank : cheapest_first[level]) {
      if (spent + costs[level][rank] >= best_cost) break;
      ranks.push_back(rank);
      if (completions(ranks) > 0) descend(spent + costs[level][rank]);
      ranks.pop_back();
    }
  };
  descend(0);
  return best;
}

}  // namespace hone
