#include "graph/layers/folded.h"

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "base/error.h"
#include "schema/ops/conv.h"
#include "schema/ops/gemm.h"

namespace hone::graph {
namespace {

// A quantiser's bias is a whole number of steps, but for the float32 rounding of three scales and
// of its own product.
constexpr double kStepRounding = 3 * FLT_EPSILON;
// No 8-bit value is further from its zero point.
constexpr double kMostSteps = 255;
// A bias may shrink by this much. Adding and subtracting 192 already rounds a bf16 to an integer.
constexpr double kMostCancellation = 64;

class ChangesValues : public Error {
 public:
  ChangesValues(const char* what, size_t channel)
      : Error(ErrorKind::bad_input, fmt::format("in channel {}, {}", channel, what)) {}
};

int64_t channel_of_weight(const Workload& workload, int64_t index) {
  if (const Gemm* gemm = workload.as<Gemm>())
    return (gemm->b == StorageB::nk ? index / gemm->k : index) % gemm->n;
  const Conv& conv = workload.get<Conv>();
  const int64_t filter = index / conv.taps();
  const int64_t inputs = conv.c / conv.groups;
  const int64_t outputs = conv.k / conv.groups;
  return conv.transposed ? filter / outputs / inputs * outputs + filter % outputs : filter / inputs;
}

double least_normal(Element element) { return element == Element::f16 ? 0x1p-14 : FLT_MIN; }

// Some processors take a subnormal bf16 as zero.
bool loses_digits(Element element, double subnormal) {
  return element == Element::bf16 || std::abs(nearest_in(element, subnormal) - subnormal) >
                                         rounding_of(element) * std::abs(subnormal);
}

// Bounds the size of each channel's sum, by at most `room` if the weights allow it.
Values largest_sums(const Workload& workload, const Quantised& layer, double room) {
  const int64_t terms = reduction_length(workload);
  const double any_weights = static_cast<double>(terms) * kMostSteps * kMostSteps;
  Values sums(out_channels(workload), any_weights);
  if (any_weights <= room || !layer.weights) return sums;
  std::ranges::fill(sums, 0);
  const Values weights = layer.weights();
  const Values zeros = layer.w_zero_point();
  for (int64_t i = 0; i < std::ssize(weights); ++i) {
    const int64_t channel = channel_of_weight(workload, i);
    sums[channel] += kMostSteps * std::abs(weights[i] - zeros[channel % zeros.size()]);
  }
  return sums;
}

}  // namespace

bool keeps_values(const Data& folded) try {
  folded();
  return true;
} catch (const ChangesValues&) {
  return false;
} catch (const Error&) {
  return true;
}

Data scaled_weights(const Workload& workload, Element stored, Data weights, Data factors) {
  return [workload, stored, weights = std::move(weights), factors = std::move(factors)] {
    const Values by = factors();
    for (size_t channel = 0; channel < by.size(); ++channel) {
      if (!std::isfinite(by[channel])) throw ChangesValues("a factor is not finite", channel);
    }
    const double most = limits_of(stored).most;
    const double normal = least_normal(stored);
    const double least = 2 * rounding_of(stored) * normal;
    Values values = weights();
    std::vector<int64_t> normals(by.size());
    std::vector<int64_t> damaged(by.size());
    for (int64_t i = 0; i < std::ssize(values); ++i) {
      const int64_t channel = channel_of_weight(workload, i);
      // Weight decay leaves dead channels of float32 subnormals, which many devices take as zero.
      const bool is_dead = std::abs(values[i]) < FLT_MIN;
      const double size = std::abs(values[i] *= by[channel]);
      if (!(size <= most)) throw ChangesValues("a folded weight overflows", channel);
      if (size >= normal) {
        ++normals[channel];
      } else if (size != 0 && !is_dead) {
        damaged[channel] += loses_digits(stored, size) ? 1 : 0;
        // A weight that became zero would turn an infinite input into NaN.
        values[i] = std::copysign(std::max(size, least), values[i]);
      }
    }
    for (size_t channel = 0; channel < by.size(); ++channel) {
      if (damaged[channel] > 0 && damaged[channel] >= normals[channel])
        throw ChangesValues("the folded weights underflow", channel);
    }
    return values;
  };
}

Data within_range(Element stored, Data bias) {
  return [limits = limits_of(stored), bias = std::move(bias)] {
    Values values = bias();
    for (size_t channel = 0; channel < values.size(); ++channel) {
      if (!(values[channel] >= limits.least && values[channel] <= limits.most))
        throw ChangesValues("the folded bias overflows", channel);
    }
    return values;
  };
}

bool cancels(const Data& bias, const Data& terms) try {
  return !std::ranges::equal(bias(), terms(), [](double before, double term) {
    return std::abs(before) <= kMostCancellation * std::max(1.0, std::abs(before + term));
  });
} catch (const Error&) {
  return false;
}

Data bias_in_steps(const Workload& workload, Quantised layer, Data bias, bool may_overflow) {
  return [workload, layer = std::move(layer), bias = std::move(bias), may_overflow] {
    Values values = bias();
    const double x_scale = layer.x_scale()[0];
    const Values w_scales = layer.w_scale();
    double largest = 0;
    for (size_t channel = 0; channel < values.size(); ++channel) {
      const double steps = values[channel] / (x_scale * w_scales[channel % w_scales.size()]);
      values[channel] = std::nearbyint(steps);
      if (!(std::abs(steps - values[channel]) <= kStepRounding * std::abs(steps)))
        throw ChangesValues("the bias is not a whole number of steps", channel);
      largest = std::max(largest, std::abs(values[channel]));
    }
    const Values sums =
        may_overflow ? Values(values.size()) : largest_sums(workload, layer, INT32_MAX - largest);
    for (size_t channel = 0; channel < values.size(); ++channel) {
      if (sums[channel] + std::abs(values[channel]) > INT32_MAX)
        throw ChangesValues("the sum can overflow int32", channel);
    }
    return values;
  };
}

Data without_dead_channels(const Workload& workload, Quantised layer, Data bias,
                           std::optional<Requantisation> output) {
  return [workload, layer = std::move(layer), bias = std::move(bias), output = std::move(output)] {
    const Values biases = bias();
    const double largest =
        std::abs(std::ranges::max(biases, {}, [](double each) { return std::abs(each); }));
    const Values sums = largest_sums(workload, layer, INT32_MAX - largest);
    std::vector<bool> is_dead(biases.size());
    const Values factors = output ? output->multipliers() : Values();
    for (size_t channel = 0; channel < biases.size(); ++channel) {
      const double reach = sums[channel] + kStepRounding * std::abs(biases[channel]);
      const auto byte_for = [&](double sum) {
        const auto [least, most] = output.value().steps();
        return std::nearbyint(std::clamp(sum * factors[channel % factors.size()], least, most));
      };
      is_dead[channel] = sums[channel] + std::abs(biases[channel]) > INT32_MAX;
      if (is_dead[channel] &&
          (!output || byte_for(biases[channel] - reach) != byte_for(biases[channel] + reach)))
        throw ChangesValues("the sum can overflow int32", channel);
    }
    Values weights = layer.weights();
    if (std::ranges::count(is_dead, true) == 0) return weights;
    const Values zeros = layer.w_zero_point();
    for (int64_t i = 0; i < std::ssize(weights); ++i) {
      const int64_t channel = channel_of_weight(workload, i);
      if (is_dead[channel]) weights[i] = zeros[channel % zeros.size()];
    }
    return weights;
  };
}

Data multipliers(Data x_scale, Data w_scale, Data y_scale) {
  return
      [x_scale = std::move(x_scale), w_scale = std::move(w_scale), y_scale = std::move(y_scale)] {
        const double x = x_scale()[0];
        const double y = y_scale ? y_scale()[0] : 1;
        Values values = w_scale();
        for (size_t channel = 0; channel < values.size(); ++channel) {
          const double w = values[channel];
          values[channel] = x * w / y;
          for (const double each : {x, w, y, x * w, values[channel]}) {
            if (!(each >= FLT_MIN && each <= FLT_MAX))
              throw ChangesValues("the scales are out of range", channel);
          }
        }
        return values;
      };
}

}  // namespace hone::graph
