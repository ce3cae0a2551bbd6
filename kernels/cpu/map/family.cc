#include "kernels/cpu/map/family.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "kernels/cpu/tiling.h"
#include "kernels/space/map_family.h"
#include "schema/ops/fields.h"
#include "schema/ranges.h"

namespace hone::cpu {
namespace {

constexpr int64_t kMapStepsWorthAThread = 5000;
constexpr int64_t kMostVectors = 8;
constexpr int64_t kShortestChain = 64;
// Reading a value back from the output costs about as much as so many simple steps.
constexpr int64_t kCostOfWaiting = 4;

int64_t cost_of(const Map::Step& step) {
  if (step.function == Function::constant) return 0;
  if (step.function >= Function::exp && !is_reduction(step.function)) return 16;
  return step.function == Function::div || step.function >= Function::floor ? 3 : 1;
}

// Says what each pass of device.cc computes.
class Passes {
 public:
  explicit Passes(const Map& map)
      : map_(map),
        varies_(map.varying()),
        levels_(levels_of(map)),
        count_(std::ranges::max(levels_)) {
    for (int64_t pass = 0; pass <= count_; ++pass) needs_.push_back(needs_of(pass, -1));
    if (count_ == 0 || !varies_.back() || map.element_of(map.values() - 1) != Element::f32) return;
    int64_t least = cost_of_all(needs_.back()) - kCostOfWaiting;
    for (size_t value = map.inputs.size(); value < map.values(); ++value) {
      if (!needs_[count_ - 1][value] || map.element_of(value) != Element::f32) continue;
      const int64_t cost = cost_of_all(needs_of(count_, static_cast<int64_t>(value)));
      if (cost >= least) continue;
      least = cost;
      waiting_ = static_cast<int64_t>(value);
    }
    needs_.back() = needs_of(count_, waiting_);
  }

  // Estimates the simple steps for each element.
  int64_t cost() const {
    int64_t sum = count_ == 0 ? cost_of_all(std::vector<bool>(map_.values(), true)) : count_;
    for (const std::vector<bool>& needed : needs_) sum += cost_of_all(needed);
    return sum + 1;
  }

  void add_to(Constants& constants) const {
    std::vector<double> passes(map_.values());
    for (size_t value = 0; value < map_.values(); ++value) {
      for (int64_t pass = 0; pass <= count_; ++pass)
        passes[value] += needs_[pass][value] ? 1 << pass : 0;
    }
    add_steps(map_, constants);
    constants.insert({{"PASSES", passes}, {"REDUCING_PASSES", count_}, {"WAITING", waiting_}});
  }

  int64_t count() const { return count_; }

 private:
  // Marks the varying values that a pass computes, if it can read `given` from the output.
  std::vector<bool> needs_of(int64_t pass, int64_t given) const {
    std::vector<bool> needed(map_.values());
    needed.back() = pass == count_ && varies_.back();
    for (size_t value = map_.values(); value-- > 0;) {
      if (static_cast<int64_t>(value) == given) needed[value] = false;
      if (!needed[value] && !(reduces(map_, value) && levels_[value] == pass + 1)) continue;
      for (const size_t operand : operands_of(map_, value)) needed[operand] = varies_[operand];
    }
    return needed;
  }

  int64_t cost_of_all(const std::vector<bool>& needed) const {
    int64_t sum = 0;
    for (size_t value = 0; value < needed.size(); ++value) {
      if (needed[value]) sum += map_.step_of(value) != nullptr ? cost_of(*map_.step_of(value)) : 1;
    }
    return sum;
  }

  const Map& map_;
  std::vector<bool> varies_;
  std::vector<int64_t> levels_;
  int64_t count_;
  std::vector<std::vector<bool>> needs_;
  int64_t waiting_ = -1;
};

// Tells whether an operand has elements along `axis` between those along the vectors' axis.
bool is_inner(const Map& map, size_t axis, size_t along) {
  const auto lies_between = [&](const Shape& strides) {
    return strides[axis] > 0 && strides[axis] < strides[along];
  };
  return map.reduced_elements() == 1 &&
         (lies_between(map.out_strides) ||
          std::ranges::any_of(map.inputs, lies_between, &Map::Operand::strides));
}

// Counts the blocks that tasks can be cut from.
int64_t blocks_of(const Map& map, size_t along, int64_t block) {
  int64_t blocks = map.is_reduced[along] ? 1 : ceil_div(map.sizes[along], block);
  for (size_t axis = 0; axis < map.sizes.size(); ++axis) {
    if (axis != along && !map.is_reduced[axis] && !is_inner(map, axis, along))
      blocks *= map.sizes[axis];
  }
  return blocks;
}

// Estimates the simple steps for each element, with vectors along this axis. An operand with
// another stride than 0 or 1 moves lane by lane.
double cost_along(const Map& map, const Passes& passes, size_t axis, int64_t lanes) {
  const int64_t size = map.sizes[axis];
  const int64_t vectors = ceil_div(size, lanes);
  auto cost = static_cast<double>(passes.cost() * vectors + (size % lanes != 0 ? 8 : 1));
  for (const Map::Operand& input : map.inputs)
    cost += static_cast<double>(input.strides[axis] > 1 ? 2 * size * (passes.count() + 1) : 0);
  cost += static_cast<double>(map.out_strides[axis] > 1 ? 3 * size : 0);
  return cost / static_cast<double>(size);
}

class CpuMap final : public MapFamily {
 public:
  bool runs_on(BackendId backend) const override { return backend == BackendId::cpu; }
  bool takes_ranges() const override { return true; }

  Space space(const Workload& workload, const Target& target) const override {
    const auto& map = workload.get<Map>();
    const int64_t lanes = isa_named(target.isa).lanes;
    std::vector<int64_t> axes(map.sizes.size());
    std::iota(axes.begin(), axes.end(), 0);
    return {{number_knob("vector_axis", axes), number_knob("vectors", ladder(1, kMostVectors)),
             number_knob("threads", ladder(1, target.threads))},
            {{{"vector_axis", "vectors"},
              "the axis must have elements for every vector",
              [sizes = map.sizes, lanes](auto values) {
                return values[1] <= ceil_div(sizes[values[0]], lanes);
              }},
             {{"vector_axis", "vectors", "threads"},
              "there must be a block for every thread",
              [map, lanes](auto values) {
                return values[2] <= blocks_of(map, values[0], values[1] * lanes);
              }}}};
  }

  std::vector<Guess> guesses(const Workload& workload, const Target& target) const override {
    const auto& map = workload.get<Map>();
    const Passes passes(map);
    const int64_t lanes = isa_named(target.isa).lanes;
    const int64_t elements = Tensor{.shape = map.sizes}.elements();
    std::vector<Guess> guesses;
    for (int64_t axis = 0; axis < std::ssize(map.sizes); ++axis) {
      const double steps = cost_along(map, passes, axis, lanes) * static_cast<double>(elements);
      const auto wanted =
          std::clamp<int64_t>(std::lround(steps / kMapStepsWorthAThread), 1, target.threads);
      // Reductions need several chains, and a column of blocks reads whole cache lines.
      int64_t vectors = passes.count() == 0    ? (passes.cost() > 12 ? 2 : 4)
                        : map.is_reduced[axis] ? 4
                        : passes.count() == 1  ? kMostVectors
                                               : 4;
      vectors = std::min(vectors, ceil_div(map.sizes[axis], lanes));
      while (vectors > 2 && blocks_of(map, axis, vectors * lanes) < wanted) vectors /= 2;
      const int64_t threads = std::min(wanted, blocks_of(map, axis, vectors * lanes));
      guesses.push_back({{{"vector_axis", axis}, {"vectors", vectors}, {"threads", threads}},
                         steps / static_cast<double>(threads) - static_cast<double>(axis) / 16});
    }
    return fastest(guesses, 2);
  }

  Program generate(const Workload& workload, const Target& target,
                   const Config& config) const override {
    const auto& map = workload.get<Map>();
    const Isa& isa = isa_named(target.isa);
    const int64_t along = number(config, "vector_axis");
    const int64_t block = number(config, "vectors") * isa.lanes;
    std::vector<size_t> order;
    for (int64_t axis = 0; axis < std::ssize(map.sizes); ++axis) {
      if (axis != along) order.push_back(axis);
    }
    const int64_t kept =
        std::ranges::stable_partition(order, [&](size_t axis) { return !map.is_reduced[axis]; })
            .begin() -
        order.begin();
    const int64_t inner = std::ssize(
        std::ranges::stable_partition(order.begin(), order.begin() + kept,
                                      [&](size_t axis) { return !is_inner(map, axis, along); }));
    order.push_back(along);

    std::map<std::string, std::vector<double>> lists;
    std::vector<std::string> arguments;
    const auto add_in_order = [&](const std::string& key, const Shape& list,
                                  const std::string& to) {
      for (const size_t axis : order) {
        lists[to].push_back(static_cast<double>(list[axis]));
        lists[to + "_AT"].push_back(
            static_cast<double>(place_of_range(workload, entry_name(key, axis))));
      }
    };
    add_in_order("size", map.sizes, "SIZES");
    for (const Map::Operand& input : map.inputs) {
      const std::string key = hone::name(Map::role_of(arguments.size()));
      add_in_order(arguments.emplace_back(key), input.strides, "STRIDES");
    }
    add_in_order("out", map.out_strides, "STRIDES");
    arguments.insert(arguments.end(), {"output", workload.has_ranges() ? "sizes" : ""});

    const int64_t terms = map.reduced_elements() / (map.is_reduced[along] ? block : 1);
    Constants constants = {
        {"LANES", isa.lanes},
        {"INPUTS", std::ssize(map.inputs)},
        {"RANGES", std::ssize(workload.least)},
        {"KEPT_AXES", kept},
        {"INNER_AXES", inner},
        {"REDUCES_LANES", map.is_reduced[along] ? 1 : 0},
        {"VECTORS", number(config, "vectors")},
        {"CHAIN", std::max<int64_t>(kShortestChain, std::lround(std::sqrt(terms)))}};
    constants.insert(lists.begin(), lists.end());
    Passes(map).add_to(constants);
    const TaskGrid tasks({1, blocks_of(map, along, block)}, {}, number(config, "threads"), 1);
    tasks.add_to(constants);
    Program program{
        .code = code_of("kernels/cpu/map/device.cc", std::move(constants), isa.features),
        .run = {tasks.launch("hone_run", arguments)},
        .workload = workload};
    add_buffers(program, Regions().bytes(), Regions().bytes());
    return program;
  }
};

}  // namespace

const Family& map_family() {
  static const CpuMap family;
  return family;
}

}  // namespace hone::cpu
