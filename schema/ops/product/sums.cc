#include "schema/ops/product/sums.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>

#include "base/numbers.h"
#include "base/parallel.h"

namespace hone {
namespace {

// Vectors run along the rows, so that a group of any width fills them. A strip is the rows that the
// inner loop takes at once.
constexpr int64_t kStripRows = 8;
constexpr int64_t kTileChannels = 6;

// A block converts each of its operands once for so many uses, and stays in the second-level cache.
constexpr int64_t kBlockRows = 128;
constexpr int64_t kBlockChannels = 32 * kTileChannels;
constexpr int64_t kBlockDepth = 128;
constexpr int64_t kMostSources = 1 << 18;

// A strip's inputs for the steps of the sum at which it reads any.
struct Strip {
  std::array<double, kBlockDepth * kStripRows> inputs;
  std::array<int32_t, kBlockDepth> steps;
  int64_t count = 0;
};

// `weights` is [step][kBlockChannels], and `sums` is [channel][kStripRows].
template <int64_t kChannels>
[[gnu::always_inline]] inline void add_tile(const Strip& strip, const double* weights,
                                            double* sums) {
  using Half =
      double __attribute__((vector_size(kStripRows / 2 * sizeof(double)), aligned(8), may_alias));
  Half tile[2 * kChannels];
#pragma GCC unroll 12
  for (int64_t i = 0; i < 2 * kChannels; ++i) tile[i] = reinterpret_cast<const Half*>(sums)[i];
  const auto* inputs = reinterpret_cast<const Half*>(strip.inputs.data());
  for (int64_t i = 0; i < strip.count; ++i) {
    const double* row = weights + strip.steps[i] * kBlockChannels;
#pragma GCC unroll 6
    for (int64_t channel = 0; channel < kChannels; ++channel) {
      tile[2 * channel] += inputs[2 * i] * row[channel];
      tile[2 * channel + 1] += inputs[2 * i + 1] * row[channel];
    }
  }
#pragma GCC unroll 12
  for (int64_t i = 0; i < 2 * kChannels; ++i) reinterpret_cast<Half*>(sums)[i] = tile[i];
}

[[gnu::always_inline]] inline void add_tiles(const Strip& strip, const double* weights,
                                             int64_t channels, double* sums) {
  int64_t at = 0;
  for (; at + kTileChannels <= channels; at += kTileChannels)
    add_tile<kTileChannels>(strip, weights + at, sums + at * kStripRows);
  for (; at < channels; ++at) add_tile<1>(strip, weights + at, sums + at * kStripRows);
}

#if defined(__x86_64__)
[[gnu::target("avx2")]] void add_wide_tiles(const Strip& strip, const double* weights,
                                            int64_t channels, double* sums) {
  add_tiles(strip, weights, channels, sums);
}
#endif

void add_strip(const Strip& strip, const double* weights, int64_t channels, double* sums) {
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx2")) return add_wide_tiles(strip, weights, channels, sums);
#endif
  add_tiles(strip, weights, channels, sums);
}

struct Range {
  int64_t first;
  int64_t end;

  int64_t size() const { return end - first; }
};

// Some rows of one batch, times some output channels. A step of a sum is a tap and an input
// channel.
class Block {
 public:
  Block(const Windows& windows, const Factor& input, const Factor& weights, Range rows,
        Range channels)
      : windows_(windows),
        input_(input),
        weights_(weights),
        first_row_(rows.first),
        channels_(channels),
        order_(rows.size()),
        sources_(rows.size() * windows.taps),
        panel_(std::min(kBlockDepth, windows.length()) * kBlockChannels),
        sums_(round_up(rows.size(), kStripRows) * channels.size()) {
    std::vector<int64_t> first_taps(rows.size());
    for (int64_t row = 0; row < rows.size(); ++row) {
      windows.sources_of(first_row_ + row, sources_of(row));
      while (first_taps[row] < windows.taps && sources_of(row)[first_taps[row]] < 0)
        ++first_taps[row];
    }
    // A row of a transposed convolution reads few of the taps. Those that read the same go
    // together.
    std::iota(order_.begin(), order_.end(), 0);
    if (!std::ranges::is_sorted(first_taps))
      std::ranges::stable_sort(order_, {}, [&](int64_t row) { return first_taps[row]; });
  }

  void add_up() {
    for (int64_t first = channels_.first; first < channels_.end;) {
      const int64_t group = first / windows_.group_out;
      const Range channels{first, std::min(channels_.end, (group + 1) * windows_.group_out)};
      for (int64_t step = 0; step < windows_.length(); step += kBlockDepth) {
        const Range steps{step, std::min(windows_.length(), step + kBlockDepth)};
        with_loader(weights_.element, weights_.bytes,
                    [&](auto load) { convert_weights(load, steps, channels); });
        for (int64_t row = 0; row < std::ssize(order_); row += kStripRows) {
          with_loader(input_.element, input_.bytes,
                      [&](auto load) { convert_inputs(load, steps, group, row); });
          add_strip(strip_, panel_.data(), channels.size(),
                    &sums_[row * channels_.size() + (first - channels_.first) * kStripRows]);
        }
      }
      first = channels.end;
    }
  }

  void hand_over(const std::function<void(const SumsOfRow&)>& take) {
    Values sums(channels_.size());
    for (int64_t place = 0; place < std::ssize(order_); ++place) {
      const int64_t lane = place % kStripRows;
      const double* strip = &sums_[(place - lane) * channels_.size() + lane];
      for (int64_t i = 0; i < channels_.size(); ++i) sums[i] = strip[i * kStripRows];
      const int64_t taps =
          std::ranges::count_if(sources_of(order_[place]), [](int64_t at) { return at >= 0; });
      take({first_row_ + order_[place], channels_.first, taps * windows_.group_in, sums});
    }
  }

 private:
  std::span<int64_t> sources_of(int64_t row) {
    return std::span(sources_).subspan(row * windows_.taps, windows_.taps);
  }

  // Calls visit(tap, inputs, first) for each tap among the steps, with its input channels and the
  // place of the first of them among the steps.
  template <class Visit>
  void for_each_tap(Range steps, Visit visit) const {
    const int64_t depth = windows_.group_in;
    for (int64_t tap = steps.first / depth; tap * depth < steps.end; ++tap) {
      const Range inputs{std::max<int64_t>(steps.first - tap * depth, 0),
                         std::min(steps.end - tap * depth, depth)};
      visit(tap, inputs, tap * depth + inputs.first - steps.first);
    }
  }

  template <class Load>
  void convert_weights(Load load, Range steps, Range channels) {
    std::array<int64_t, kBlockChannels> filters;
    std::array<double, kBlockChannels> zeros;
    for (int64_t i = 0; i < channels.size(); ++i) {
      filters[i] = windows_.filter_at(first_row_ / windows_.batch_rows(), channels.first + i);
      zeros[i] = weights_.zeros[weights_.zeros.size() == 1 ? 0 : channels.first + i];
    }
    const double scale = weights_.scale;
    for_each_tap(steps, [&](int64_t tap, Range inputs, int64_t step) {
      for (int64_t c = inputs.first; c < inputs.end; ++c, ++step) {
        const int64_t at = c * windows_.weight_step() + tap;
        for (int64_t i = 0; i < channels.size(); ++i)
          panel_[step * kBlockChannels + i] = scale * load(filters[i] + at) - zeros[i];
      }
    });
  }

  template <class Load>
  void convert_inputs(Load load, Range steps, int64_t group, int64_t first_place) {
    const int64_t lanes = std::min(kStripRows, std::ssize(order_) - first_place);
    const double scale = input_.scale;
    const double zero = input_.zeros[0];
    strip_.count = 0;
    for_each_tap(steps, [&](int64_t tap, Range inputs, int64_t step) {
      std::array<int64_t, kStripRows> sources;
      for (int64_t lane = 0; lane < kStripRows; ++lane)
        sources[lane] = lane < lanes ? sources_of(order_[first_place + lane])[tap] : -1;
      if (std::ranges::max(sources) < 0) return;
      for (int64_t c = inputs.first; c < inputs.end; ++c, ++step) {
        const int64_t at = (group * windows_.group_in + c) * windows_.input_step();
        double* values = &strip_.inputs[strip_.count * kStripRows];
        for (int64_t lane = 0; lane < kStripRows; ++lane)
          values[lane] = sources[lane] < 0 ? 0 : scale * load(sources[lane] + at) - zero;
        strip_.steps[strip_.count++] = static_cast<int32_t>(step);
      }
    });
  }

  const Windows& windows_;
  const Factor& input_;
  const Factor& weights_;
  int64_t first_row_;
  Range channels_;
  std::vector<int64_t> order_;    // The rows lie in the strips in this order.
  std::vector<int64_t> sources_;  // [row][tap]
  Values panel_;                  // [step][channel]
  Values sums_;                   // [strip][channel][row]
  Strip strip_{};
};

}  // namespace

void sum_products(const Windows& windows, const Factor& input, const Factor& weights,
                  const std::function<void(const SumsOfRow&)>& take) {
  const int64_t block_rows = std::clamp(kMostSources / windows.taps, kStripRows, kBlockRows);
  const int64_t down = ceil_div(windows.batch_rows(), block_rows);
  const int64_t across = ceil_div(windows.out_channels(), kBlockChannels);
  const int64_t work = windows.rows() * windows.out_channels() * windows.length();
  parallel_for(windows.batches * down * across, work, [&](int64_t task) {
    const int64_t batch = task / across / down;
    const int64_t row = batch * windows.batch_rows() + task / across % down * block_rows;
    const int64_t channel = task % across * kBlockChannels;
    Block block(windows, input, weights,
                {row, std::min(row + block_rows, (batch + 1) * windows.batch_rows())},
                {channel, std::min(channel + kBlockChannels, windows.out_channels())});
    block.add_up();
    block.hand_over(take);
  });
}

}  // namespace hone
