#include "kernels/gpu/grouped/family.h"

#include <algorithm>

#include "kernels/gpu/blueprint.h"

namespace hone::gpu {
namespace {

constexpr int64_t kMostGroup = 32;
constexpr int64_t kMostSums = 32;
constexpr int64_t kMostInputs = 48;  // In a thread's registers.

// A convolution as device.cc sees it.
struct GroupedPlan : Convolution {
  explicit GroupedPlan(const Workload& workload)
      : Convolution(workload),
        held_taps(!conv.transposed && width.reach() <= 9 ? width.filter : 1),
        is_depthwise(group_in == 1 && group_out == 1 && !input_channels_first),
        loads_quads(!input_channels_first && group_in % 4 == 0 && in_pitch.is_multiple_of(4)),
        unit_bytes(element_bytes(workload.dtype.input)) {}

  int64_t span(int64_t pixels) const {
    return held_taps > 1 ? (pixels - 1) * width.stride + width.reach() : pixels;
  }
  int64_t threads(int64_t pixels, int64_t channels) const {
    return conv.n * conv.out(depth) * conv.out(height) * std::min(phases, conv.out(width)) *
           ceil_div(phase_pixels, pixels) * conv.k / channels;
  }
  std::vector<int64_t> pixel_counts() const {
    std::vector<int64_t> counts = {1, 2, 3, 4, 7, 8};
    std::erase_if(counts, [&](int64_t count) { return count > phase_pixels; });
    return counts;
  }
  std::vector<int64_t> channel_counts() const {
    std::vector<int64_t> counts = is_depthwise ? std::vector<int64_t>{1, 2, 4, 8, 16}
                                               : std::vector<int64_t>{1, 2, 3, 4, 5, 6, 7, 8};
    std::erase_if(counts, [&](int64_t count) {
      if (!is_depthwise) return group_out % count != 0;
      return conv.k % count != 0 || !in_pitch.is_multiple_of(count) || count * unit_bytes > 16;
    });
    return counts;
  }
  // Counts the inputs in a thread's registers.
  int64_t inputs(int64_t pixels, int64_t channels, int64_t load_words) const {
    return span(pixels) * (is_depthwise ? channels : load_words);
  }

  int64_t held_taps;
  bool is_depthwise;  // A thread's channels are then those of neighbouring groups.
  bool loads_quads;
  int64_t unit_bytes;
};

// Each warp's instructions, on four schedulers and one L1; a few warps wait for their loads
// instead.
double cycles_of(const GroupedPlan& plan, const Target& target, int64_t pixels, int64_t channels,
                 int64_t load_words) {
  const double rounds =
      real(ceil_div(plan.taps_met(), plan.held_taps * plan.phases) * plan.group_in / load_words);
  const int64_t products = plan.held_taps * load_words * pixels * channels;
  // A load of less than a word takes as long as one of a word.
  const int64_t input_words = std::max(
      plan.span(pixels), plan.inputs(pixels, channels, load_words) * plan.unit_bytes / kWordBytes);
  const int64_t widening =
      plan.unit_bytes < kWordBytes ? plan.inputs(pixels, channels, load_words) : 0;
  const int64_t weight_words = plan.held_taps * load_words * channels;
  const double round = std::max(real(products + widening + 2 * plan.span(pixels) + 8) / 4,
                                real(input_words + weight_words / 2));
  const double warps =
      real(ceil_div(plan.threads(pixels, channels), int64_t{32} * std::max(target.units, 1)));
  return kLaunchCycles + rounds * std::max(warps * round, 100 + real(products)) +
         warps * real(pixels * channels * 4);
}

class GroupedFamily : public ProductFamily {
 public:
  std::string name() const override { return "grouped"; }
  bool runs_on(BackendId backend) const override { return backend != BackendId::cpu; }
  bool takes_strides() const override { return true; }

  std::optional<std::string> refusal(const Workload& workload, const Target&) const override {
    const Conv* conv = workload.as<Conv>();
    if (conv == nullptr || std::max(conv->c, conv->k) / conv->groups > kMostGroup) {
      return fmt::format("a conv or a deconv with at most {} input and output channels in a group",
                         kMostGroup);
    }
    if (workload.dtype == DataType::b1) return "another dtype than b1";
    return std::nullopt;
  }

  Space space(const Workload& workload, const Target&) const override {
    const GroupedPlan plan(workload);
    return {{number_knob("pixels_per_thread", plan.pixel_counts()),
             number_knob("channels_per_thread", plan.channel_counts()),
             plan.loads_quads ? number_knob("load_words", {1, 4}) : number_knob("load_words", {1}),
             number_knob("threads", {32, 64, 128, 256}), number_knob("unroll", {1, 3})},
            {{{"pixels_per_thread", "channels_per_thread"},
              fmt::format("a thread has at most {} sums", kMostSums),
              [](auto values) { return values[0] * values[1] <= kMostSums; }},
             {{"pixels_per_thread", "channels_per_thread", "load_words"},
              fmt::format("a thread holds at most {} inputs", kMostInputs),
              [plan](auto values) {
                return plan.inputs(values[0], values[1], values[2]) <= kMostInputs;
              }}}};
  }

  std::vector<Guess> guesses(const Workload& workload, const Target& target) const override {
    const GroupedPlan plan(workload);
    const int64_t load_words = plan.loads_quads ? 4 : 1;
    std::vector<Guess> guesses;
    for (const int64_t pixels : plan.pixel_counts()) {
      for (const int64_t channels : plan.channel_counts()) {
        if (pixels * channels > kMostSums ||
            plan.inputs(pixels, channels, load_words) > kMostInputs)
          continue;
        guesses.push_back({{{"pixels_per_thread", pixels},
                            {"channels_per_thread", channels},
                            {"load_words", load_words},
                            {"threads", traits_of(target).group_threads},
                            {"unroll", plan.group_in == load_words ? 3 : 1}},
                           cycles_of(plan, target, pixels, channels, load_words)});
      }
    }
    return fastest(guesses, 3);
  }

  Program generate(const Workload& workload, const Target& target,
                   const Config& config) const override {
    const GroupedPlan plan(workload);
    Blueprint blueprint(workload, target, config, 1);
    blueprint.constants.insert({{"HELD_TAPS", plan.held_taps}, {"DEPTHWISE", plan.is_depthwise}});
    const std::string weights = blueprint.weights_buffer();
    const int64_t words = plan.conv.taps() * plan.group_in * plan.conv.k;
    blueprint.reserve_weights(words);
    blueprint.pack("pack_weights", words, {"weights", weights, "packed"});
    const int64_t threads =
        plan.threads(number(config, "pixels_per_thread"), number(config, "channels_per_thread"));
    const int64_t group = number(config, "threads");
    blueprint.run({"convolve",
                   blueprint.with_output({"input", weights}),
                   {ceil_div(threads, group)},
                   {group}});
    return std::move(blueprint).finish("kernels/gpu/grouped/device.cc");
  }
};

}  // namespace

const Family& grouped_family() {
  static const GroupedFamily family;
  return family;
}

}  // namespace hone::gpu
