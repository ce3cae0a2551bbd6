#include "kernels/space/space.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "base/error.h"

namespace hone {
namespace {

constexpr double kNever = std::numeric_limits<double>::infinity();
// They bound the time and the memory that a custom kernel's space takes to build.
constexpr size_t kMostStates = 2'000'000;
constexpr size_t kMostEdges = 30'000'000;
// A search for the nearest config that takes more steps than this has use for the graph.
constexpr int kMostStepsWithoutGraph = 3000;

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

// Gives what it costs `nearest` to give the knob each of its values.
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

class Space::Builder {
 public:
  explicit Builder(const Space& space)
      : space_(space), knobs_(space.knobs_), last_reader_(knobs_.size(), 0) {
    for (const std::vector<size_t>& read : space.knobs_read_) {
      for (const size_t knob : read)
        last_reader_[knob] = std::max(last_reader_[knob], std::ranges::max(read));
    }
  }

  Graph build() && {
    Ranks none;
    graph_.root = node_of(none);
    return std::move(graph_);
  }

 private:
  // Gives the node for the values of the first few knobs.
  uint32_t node_of(Ranks& ranks) {
    if (ranks.size() == knobs_.size()) return 1;
    Ranks state = ranks;
    for (size_t knob = 0; knob < state.size(); ++knob) {
      if (last_reader_[knob] < ranks.size()) state[knob] = 0;
    }
    if (const auto known = known_.find(state); known != known_.end()) return known->second;
    const size_t choices = knobs_[ranks.size()].values.size();
    if ((edges_ += choices) > kMostEdges || known_.size() > kMostStates)
      reject(
          "its conditions tie too many values together; give fewer, or list tied knobs together");
    Node node;
    for (ranks.push_back(0); ranks.back() < choices; ++ranks.back()) {
      const uint32_t next =
          node.next.emplace_back(space_.last_is_allowed(ranks) ? node_of(ranks) : 0);
      if (__builtin_add_overflow(node.completions, graph_.nodes[next].completions,
                                 &node.completions))
        reject("the space has more than 2^64 configs");
    }
    ranks.pop_back();
    if (node.completions == 0) return known_[state] = 0;
    graph_.nodes.push_back(std::move(node));
    return known_[state] = static_cast<uint32_t>(graph_.nodes.size() - 1);
  }

  const Space& space_;
  const std::vector<Knob>& knobs_;
  std::vector<size_t> last_reader_;  // Each knob has here the last knob that is tied to it.
  std::map<Ranks, uint32_t> known_;
  size_t edges_ = 0;
  Graph graph_;
};

Space::Space(std::vector<Knob> knobs, std::vector<Constraint> constraints)
    : knobs_(std::move(knobs)), constraints_(std::move(constraints)), decided_by_(knobs_.size()) {
  for (const Knob& knob : knobs_) {
    if (knob.values.size() >= UINT16_MAX) reject("the knob {} has too many values", knob.name);
  }
  for (const Constraint& rule : constraints_) {
    std::vector<size_t>& read = knobs_read_.emplace_back();
    for (const std::string& name : rule.knobs) {
      const auto knob = std::ranges::find(knobs_, name, &Knob::name);
      if (knob == knobs_.end()) fail("a constraint reads the unknown knob {}", name);
      read.push_back(knob - knobs_.begin());
    }
    decided_by_[std::ranges::max(read)].push_back(knobs_read_.size() - 1);
  }
}

const Space::Graph& Space::graph() const {
  if (shared_->is_built) return shared_->graph;
  const std::lock_guard lock(shared_->mutex);
  if (!shared_->is_built) shared_->graph = Builder(*this).build();
  shared_->is_built = true;
  return shared_->graph;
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

Config Space::config_of(const Ranks& ranks) const {
  Config config;
  for (size_t i = 0; i < knobs_.size(); ++i) config[knobs_[i].name] = knobs_[i].values[ranks[i]];
  return config;
}

Ranks Space::ranks_near(const Config& config) const {
  Ranks ranks;
  for (const Knob& knob : knobs_) {
    const auto value = config.find(knob.name);
    ranks.push_back(value == config.end() ? 0 : closest_rank(knob, value->second).value_or(0));
  }
  return ranks;
}

Ranks Space::ranks_at(uint64_t index) const {
  if (index >= size()) fail("config {} is outside a space of {}", index, size());
  Ranks ranks(knobs_.size(), 0);
  const std::vector<Node>& nodes = graph().nodes;
  uint32_t node = graph().root;
  for (uint16_t& rank : ranks) {
    const std::vector<uint32_t>& next = nodes[node].next;
    for (; index >= nodes[next[rank]].completions; ++rank) index -= nodes[next[rank]].completions;
    node = next[rank];
  }
  return ranks;
}

void Space::repair(Ranks& ranks) const {
  const std::vector<Node>& nodes = graph().nodes;
  uint32_t node = graph().root;
  for (uint16_t& rank : ranks) {
    const std::vector<uint32_t>& next = nodes[node].next;
    int64_t tried = rank;
    // One down, one up, two down and so on.
    for (int64_t step = 1; tried < 0 || tried >= std::ssize(next) || next[tried] == 0; ++step)
      tried += step % 2 == 1 ? -step : step;
    rank = static_cast<uint16_t>(tried);
    node = next[rank];
  }
}

// The graph answers if it is there, since a custom kernel's constraints have a limit on their work.
bool Space::contains(const Config& config) const {
  const Graph* known = shared_->is_built ? &graph() : nullptr;
  uint32_t node = known != nullptr ? known->root : 1;
  Ranks ranks;
  for (const Knob& knob : knobs_) {
    const auto value = config.find(knob.name);
    if (value == config.end()) return false;
    const auto found = std::find(knob.values.begin(), knob.values.end(), value->second);
    ranks.push_back(found - knob.values.begin());
    if (found == knob.values.end() || node == 0) return false;
    node = known != nullptr ? known->nodes[node].next[ranks.back()]
                            : static_cast<uint32_t>(last_is_allowed(ranks));
  }
  return node != 0 && config.size() == knobs_.size();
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

  // Branch and bound. With the graph, a node that was reached more cheaply before has nothing new
  // below it. The result is the same without.
  const Graph* known = shared_->is_built ? &graph() : nullptr;
  std::vector<double> reached(known != nullptr ? known->nodes.size() : 0, kNever);
  int steps = 0;
  std::optional<Ranks> best;
  double best_cost = kNever;
  Ranks ranks;
  const std::function<void(uint32_t, double)> descend = [&](uint32_t node, double spent) {
    const size_t level = ranks.size();
    if (level == knobs_.size()) {
      best = ranks;
      best_cost = spent;
      return;
    }
    if (known != nullptr) {
      if (reached[node] <= spent) return;
      reached[node] = spent;
    }
    for (const uint16_t rank : cheapest_first[level]) {
      if (spent + costs[level][rank] >= best_cost) break;
      if (known == nullptr && ++steps > kMostStepsWithoutGraph) break;
      ranks.push_back(rank);
      const uint32_t next = known != nullptr ? known->nodes[node].next[rank]
                                             : static_cast<uint32_t>(last_is_allowed(ranks));
      if (next != 0) descend(next, spent + costs[level][rank]);
      ranks.pop_back();
    }
  };
  if (const uint32_t root = known != nullptr ? known->root : 1; root != 0) descend(root, 0);
  if (steps > kMostStepsWithoutGraph) {
    graph();
    return nearest(wish, fixed);
  }
  return best ? std::optional(config_of(*best)) : std::nullopt;
}

}  // namespace hone
