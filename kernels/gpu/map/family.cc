#include "kernels/gpu/map/family.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "kernels/gpu/blueprint.h"
#include "kernels/runtime/backend.h"
#include "kernels/space/map_family.h"

namespace hone::gpu {
namespace {

// Gives the strides of the operand with the most elements, which threads had best walk in order.
Shape leading_strides(const Map& map) {
  const auto elements = [&](const Shape& strides) {
    int64_t count = 1;
    for (size_t axis = 0; axis < strides.size(); ++axis)
      count *= strides[axis] != 0 ? map.sizes[axis] : 1;
    return count;
  };
  Shape leading = map.out_strides;
  for (const Map::Operand& input : map.inputs) {
    if (elements(input.strides) > elements(leading)) leading = input.strides;
  }
  return leading;
}

// Gives a bit for each function that the map applies to floats, or else to the other types.
int64_t functions_in(const Map& map, bool of_floats) {
  int64_t bits = 0;
  for (const Map::Step& step : map.steps) {
    const Function function =
        is_reduction(step.function) ? combination_of(step.function) : step.function;
    if (is_float(step.element) == of_floats) bits |= int64_t{1} << static_cast<int>(function);
  }
  return bits;
}

// A map's axes as device.cc has them: the kept ones and then the reduced, each with the innermost
// last.
struct MapAxes {
  explicit MapAxes(const Map& map)
      : order(map.sizes.size()),
        length(map.reduced_elements()),
        rows(Tensor{.shape = map.sizes}.elements() / length) {
    const Shape strides = leading_strides(map);
    const auto distance = [&](size_t axis) {
      return strides[axis] == 0 ? INT64_MAX : strides[axis];
    };
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater(), distance);
    rows_are_inner = !map.is_reduced[order.back()];
    kept = std::ranges::stable_partition(order, [&](size_t axis) { return !map.is_reduced[axis]; })
               .begin() -
           order.begin();
  }

  std::vector<size_t> order;
  int64_t length;
  int64_t rows;
  int64_t kept;
  bool rows_are_inner;
};

class GpuMap final : public MapFamily {
 public:
  bool runs_on(BackendId backend) const override { return backend != BackendId::cpu; }

  Space space(const Workload& workload, const Target&) const override {
    return {{number_knob("threads", {32, 64, 128, 256}),
             number_knob("lanes", up_to({1, 2, 4, 8, 16, 32, 64, 128, 256},
                                        workload.get<Map>().reduced_elements())),
             number_knob("unroll", {1, 2, 4, 8})},
            {{{"threads", "lanes"}, "a row's lanes must be in one block", [](auto values) {
                return values[1] <= values[0];
              }}}};
  }

  // A row gets as many lanes as keep the device busy, and enough to read whole lines.
  std::vector<Guess> guesses(const Workload& workload, const Target& target) const override {
    const auto& map = workload.get<Map>();
    const MapAxes axes(map);
    const int64_t threads = std::max<int64_t>(traits_of(target).group_threads, 32);
    const int64_t busy = 4 * threads * std::max(target.units, 1);
    const int64_t wanted =
        std::clamp<int64_t>(ceil_div(busy, axes.rows), axes.rows_are_inner ? 1 : 32,
                            axes.rows_are_inner && axes.rows >= 8 ? threads / 8 : threads);
    const auto lanes =
        static_cast<int64_t>(std::bit_floor<uint64_t>(std::min(wanted, ceil_div(axes.length, 2))));
    const bool has_plenty = axes.length > 1 || axes.rows >= 4 * busy;
    return {{{{"threads", threads},
              {"lanes", lanes},
              {"unroll", has_plenty && map.values() <= 16 ? 4 : 1}},
             pass_cycles(tensor_bytes(workload), target)}};
  }

  Program generate(const Workload& workload, const Target& target,
                   const Config& config) const override {
    const auto& map = workload.get<Map>();
    const MapAxes axes(map);
    const int64_t threads = number(config, "threads");
    const int64_t lanes = number(config, "lanes");
    const int64_t passes = std::ranges::max(levels_of(map));
    const int64_t rows_per_thread = passes == 0 ? number(config, "unroll") : 1;
    std::vector<double> sizes;
    std::vector<double> strides;
    const auto add_in_order = [&](const Shape& list, std::vector<double>& to) {
      for (const size_t axis : axes.order) to.push_back(real(list[axis]));
    };
    add_in_order(map.sizes, sizes);
    std::vector<std::string> arguments = {"output"};
    for (const Map::Operand& input : map.inputs) {
      arguments.push_back(hone::name(Map::role_of(arguments.size() - 1)));
      add_in_order(input.strides, strides);
    }
    add_in_order(map.out_strides, strides);
    arguments.resize(1 + Map::kMostInputs);
    Constants constants = {
        {"WHOLE_LISTS", 1},
        {kAnyAlignment, 1},
        {"SIZES", sizes},
        {"STRIDES", strides},
        {"AXES", std::ssize(sizes)},
        {"KEPT_AXES", axes.kept},
        {"INPUTS", std::ssize(map.inputs)},
        {"VALUES", static_cast<int64_t>(map.values())},
        {"PASSES", passes},
        {"ROWS", axes.rows},
        {"LENGTH", axes.length},
        {"ROWS_ARE_INNER", axes.rows_are_inner},
        {"ROWS_PER_THREAD", rows_per_thread},
        {"CHAIN", std::max<int64_t>(64, std::lround(std::sqrt(axes.length / lanes)))}};
    add_knobs(config, constants);
    constants.insert({{"REAL_FUNCTIONS", functions_in(map, true)},
                      {"WHOLE_FUNCTIONS", functions_in(map, false)}});
    add_steps(map, constants);
    Launch launch{"map",
                  arguments,
                  {ceil_div(axes.rows, threads / lanes * rows_per_thread)},
                  {threads},
                  lanes > 1 ? 2 * threads * kWordBytes : 0};
    for (size_t i = 0; i < arguments.size() && !backend_of(target.backend).has_addresses(); ++i) {
      constants[kTakesSkips] = 1;
      launch.literals.push_back({std::ssize(launch.arguments), sizeof(int32_t)});
      launch.arguments.emplace_back();
    }
    return single_launch(workload, target, "kernels/gpu/map/device.cc", std::move(constants),
                         std::move(launch), real(axes.rows * axes.length));
  }
};

}  // namespace

const Family& map_family() {
  static const GpuMap family;
  return family;
}

}  // namespace hone::gpu
