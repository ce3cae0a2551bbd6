// A family's configs for one workload: the product of its knobs, less what the constraints forbid.
//
// Listing the valid configs would not scale, and sampling by rejection can neither count them nor
// visit each once. So the knobs are walked in order, and each distinct state becomes a node that
// knows its successors and the number of ways to finish, where a state is only the earlier values
// that a later constraint still reads. That makes the space countable and indexable at a cost set
// by the widest constraint, however many configs there are. That graph is built when it is first
// needed, since a lookup mostly does without.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "schema/config.h"

namespace hone {

// Search treats neighbouring values as similar, so numbers are listed in ascending order.
struct Knob {
  std::string name;
  std::vector<KnobValue> values;
};

Knob number_knob(std::string name, const std::vector<int64_t>& values);

inline int64_t number(const Config& config, const std::string& knob) {
  return std::get<int64_t>(config.at(knob));
}

struct Constraint {
  std::vector<std::string> knobs;
  std::string reason;
  // Gets the values of `knobs`; a word arrives as its position in its knob.
  std::function<bool(std::span<const int64_t>)> holds;
};

// A config as the position of each knob's value.
using Ranks = std::vector<uint16_t>;

// It is thread-safe.
class Space {
 public:
  Space(std::vector<Knob> knobs, std::vector<Constraint> constraints);

  const std::vector<Knob>& knobs() const { return knobs_; }
  const std::vector<Constraint>& constraints() const { return constraints_; }

  // The number of valid configs, and each of them in a fixed order.
  uint64_t size() const { return graph().nodes[graph().root].completions; }
  Config at(uint64_t index) const { return config_of(ranks_at(index)); }
  Ranks ranks_at(uint64_t index) const;

  bool contains(const Config& config) const;

  // The valid config that has every value of `fixed`, and is otherwise the fewest steps from
  // `wish`, whose numbers need not be values of their knobs. Empty if there is none.
  std::optional<Config> nearest(const Config& wish, const Config& fixed = {}) const;

  Config config_of(const Ranks& ranks) const;
  // Gives the ranks of the closest values, which together need not be valid. A knob that is missing
  // gets its first.
  Ranks ranks_near(const Config& config) const;
  // Makes them valid far sooner than nearest() would: each knob in turn moves as little as it can.
  // The space is not empty.
  void repair(Ranks& ranks) const;

 private:
  class Builder;
  struct Node {
    uint64_t completions = 0;
    // Each value of its knob has one, which is 0 where no valid config goes on.
    std::vector<uint32_t> next;
  };

  struct Graph {
    std::vector<Node> nodes = {{0}, {1}};  // A dead end, the end of every config, and the rest.
    uint32_t root = 0;
  };
  struct Shared {
    std::mutex mutex;
    std::atomic<bool> is_built = false;
    Graph graph;
  };

  const Graph& graph() const;
  // Tells whether the constraints hold that the last of these first few knobs completes.
  bool last_is_allowed(const Ranks& ranks) const;

  std::vector<Knob> knobs_;
  std::vector<Constraint> constraints_;
  std::vector<std::vector<size_t>> knobs_read_;  // Each constraint reads these.
  std::vector<std::vector<size_t>> decided_by_;  // Each knob completes these constraints.
  std::shared_ptr<Shared> shared_ = std::make_shared<Shared>();
};

}  // namespace hone
