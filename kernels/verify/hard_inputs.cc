#include "kernels/verify/hard_inputs.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/random.h"
#include "schema/ops/operator.h"

namespace hone {
namespace {

int range_of(Element element) { return element == Element::f16 ? 5 : 20; }

}  // namespace

HardInputs::HardInputs(const Workload& workload, uint64_t seed)
    : windows_(workload),
      element_(workload.dtype.input),
      range_(range_of(element_)),
      seed_(seed),
      random_(seed) {}

double HardInputs::between(double least, double most) {
  return least + draw_fraction(random_) * (most - least);
}

// A band holds two of the largest patches along the outermost axis, or else a few pixels.
int64_t HardInputs::bands() const {
  constexpr int64_t kLeastLines = 16;
  constexpr int64_t kLeastPixels = 4;
  const int64_t pixels = windows_.samples * windows_.in_pixels;
  if (windows_.taps == 1) return std::max<int64_t>(1, pixels / kLeastPixels);
  const Axis& outermost = windows_.axes()[0];
  return std::max<int64_t>(
      1, windows_.samples * outermost.in / (kLeastLines * outermost.stride * outermost.dilation));
}

// A region is a little larger than a window, so that some windows lie within one.
double HardInputs::step_of(int64_t sample, int64_t pixel) const {
  auto region = static_cast<uint64_t>(sample) + seed_;
  for (auto axis = windows_.axes().rbegin(); axis != windows_.axes().rend();
       pixel /= axis->in, ++axis)
    region = region * 1009 + pixel % axis->in / (axis->reach() + 1);
  constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
  return std::exp2(-static_cast<double>((region * region + region) * kGoldenRatio >> 60) * 0.4);
}

void HardInputs::fill_pixel(InputKind kind, int64_t sample, int64_t pixel, Values& channels) {
  const auto length = static_cast<double>(windows_.length());
  // About a third of the windows hold a rare value, as does the first pixel of an image.
  const auto is_rare = [&](const double& value) {
    return between(0, 3 * length) < 1 ||
           (pixel == 0 && sample % 2 == 0 && &value == &channels.back());
  };
  const double scale = std::ldexp(1, range_ * static_cast<int>((sample + 1) % 3 - 1));
  const double step =
      kind == InputKind::steps || kind == InputKind::grey ? scale * step_of(sample, pixel) : 0;
  const double grey = between(-1, 1) < 0 ? -step : step;
  const double huge =
      limits_of(element_).most / 4 / std::max(1.0, 3 * kTypicalSum * std::sqrt(length));
  constexpr std::array kNotFinite = {NAN, INFINITY, -INFINITY};
  for (double& value : channels) {
    value = between(-1, 1);
    switch (kind) {
      case InputKind::not_finite:
        value = is_rare(value) ? kNotFinite[random_() % kNotFinite.size()] : value * scale;
        break;
      case InputKind::outliers:
        if (is_rare(value))
          value =
              std::copysign(random_() % 8 == 0 ? huge : std::exp2(between(3, range_ + 8)), value);
        break;
      case InputKind::steps: value *= step; break;
      case InputKind::grey: value = grey; break;
      case InputKind::sparse: value = is_rare(value) ? std::abs(value) * scale : 0; break;
      case InputKind::large_mean: value = (value + 1000) * scale; break;
    }
  }
}

void HardInputs::fill(std::span<const InputKind> kinds, bool is_signed,
                      std::span<std::byte> input) {
  Values channels(windows_.in_channels());
  const int64_t pixels = windows_.samples * windows_.in_pixels;
  for (int64_t at = 0; at < pixels; ++at) {
    const int64_t sample = at / windows_.in_pixels;
    const int64_t pixel = at % windows_.in_pixels;
    fill_pixel(kinds[at * std::ssize(kinds) / pixels], sample, pixel, channels);
    int64_t to = windows_.input_at(sample, pixel);
    for (const double value : channels) {
      store_element(element_, is_signed ? value : std::abs(value), input, to);
      to += windows_.input_step();
    }
  }
}

void HardInputs::spoil(int64_t sample, std::span<std::byte> input) {
  const std::array<double, 3> values = {NAN, -std::ldexp(1, range_ + 10), INFINITY};
  const double value = values[random_() % values.size()];
  for (int64_t pixel = 0; pixel < windows_.in_pixels; ++pixel) {
    const int64_t first = windows_.input_at(sample, pixel);
    for (int64_t channel = 0; channel < windows_.in_channels(); ++channel)
      store_element(element_, value, input, first + channel * windows_.input_step());
  }
}

void harden_weights(const Workload& workload, WeightKind kind, std::span<const int64_t> channels,
                    std::span<std::byte> weights) {
  if (kind == WeightKind::usual) return;
  const Windows windows(workload);
  const Element element = workload.dtype.weights;
  const auto size = static_cast<size_t>(element_bytes(element));
  for (size_t at = size - 1; kind == WeightKind::uneven && at < weights.size(); at += size)
    weights[at] &= std::byte{0x7f};
  const int range = range_of(element);
  const std::array<double, 4> factors = {1, std::ldexp(1, -range), 0, std::ldexp(1, range / 2)};
  for (int64_t i = 0; i < std::ssize(channels); ++i) {
    const int64_t first = windows.filter_at(0, channels[i]);
    // The one weight that is singled out moves through the taps, the corners too.
    const int64_t chosen = i * 7 % windows.length();
    const bool is_infinite = kind == WeightKind::uneven && i > 0 && i + 1 == std::ssize(channels);
    for (int64_t step = 0; step < windows.length(); ++step) {
      const int64_t at = first + step / windows.taps * windows.weight_step() + step % windows.taps;
      const double factor = kind == WeightKind::uneven ? factors[i % factors.size()]
                            : step == chosen           ? 1
                                                       : factors[1 + i % 2];
      const double value = load_element(element, weights, at) * factor;
      store_element(element, is_infinite && step == chosen ? INFINITY : value, weights, at);
    }
  }
}

}  // namespace hone
