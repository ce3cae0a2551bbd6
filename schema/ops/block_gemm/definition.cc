// The definition of a GEMM with weights in blocks: the float64 product of the inputs, as they are
// after any rounding, and the weights as float32 has them once they are dequantised.
#include <algorithm>
#include <cmath>
#include <random>

#include "base/parallel.h"
#include "base/random.h"
#include "schema/ops/block_gemm/parts.h"
#include "schema/ops/gemm.h"

namespace hone {
namespace {

// So many weights are dequantised at once.
constexpr int64_t kWeightsInAPart = 1 << 22;

bool all_are_finite(std::span<const float> values) {
  return std::ranges::all_of(values, [](float value) { return std::isfinite(value); });
}

// A block that is too small for its factor to be finite counts as zeros.
void round_block(std::span<float> values) {
  if (!all_are_finite(values)) return std::fill(values.begin(), values.end(), NAN);
  float largest = 0;
  for (const float value : values) largest = std::max(largest, std::abs(value));
  const float factor = std::isfinite(127 / largest) ? 127 / largest : 0;
  for (float& value : values) value = std::nearbyint(value * factor) * (largest / 127);
}

void round_tensor(std::span<float> values) {
  const float least = std::min(std::ranges::min(values), 0.0F);
  const float width = std::max(std::ranges::max(values), 0.0F) - least;
  if (!all_are_finite(values) || !std::isfinite(width))
    return std::fill(values.begin(), values.end(), NAN);
  const float scale = width / 255 == 0 ? 1 : width / 255;
  const float zero = std::clamp(std::nearbyint(-least / scale), 0.0F, 255.0F);
  for (float& value : values)
    value = (std::clamp(std::nearbyint(value / scale) + zero, 0.0F, 255.0F) - zero) * scale;
}

std::vector<float> rounded_inputs(const BlockGemm& gemm, const View& input) {
  std::vector<float> values(gemm.m * gemm.k);
  std::memcpy(values.data(), input.data(), values.size() * sizeof(float));
  if (gemm.rounding == Rounding::tensor) round_tensor(values);
  for (int64_t row = 0; gemm.rounding == Rounding::blocks && row < gemm.m; ++row) {
    for (int64_t at = 0; at < gemm.k; at += gemm.block)
      round_block(std::span(values).subspan(row * gemm.k + at, std::min(gemm.block, gemm.k - at)));
  }
  return values;
}

void dequantise_column(const BlockGemm& gemm, const TensorViews& inputs, int64_t column,
                       float* weights) {
  const Element zero_type = gemm.zero_point == ZeroPoint::u8 ? Element::u8 : Element::f32;
  for (int64_t at = 0; at < gemm.k; at += gemm.block) {
    const int64_t block = column * gemm.blocks() + at / gemm.block;
    const auto scale =
        static_cast<float>(load_element(gemm.scales, inputs.at(Role::w_scale), block));
    const auto zero =
        static_cast<float>(gemm.zero_point == ZeroPoint::none
                               ? 1 << (gemm.bits - 1)
                               : load_element(zero_type, inputs.at(Role::w_zero_point), block));
    const std::byte* bytes = &inputs.at(Role::weights)[block * gemm.block_bytes()];
    for (int64_t i = 0; i < std::min(gemm.block, gemm.k - at); ++i) {
      const int stored = gemm.bits == 8 ? std::to_integer<int>(bytes[i])
                                        : std::to_integer<int>(bytes[i / 2]) >> (i % 2 * 4) & 15;
      weights[at + i] = (static_cast<float>(stored) - zero) * scale;
    }
  }
}

void spoil_test_inputs(const BlockGemm& gemm, Values& inputs) {
  if (gemm.rounding == Rounding::tensor) {
    for (double& value : inputs) value = std::abs(value);
  } else if (gemm.m >= 3 && std::ssize(inputs) == gemm.m * gemm.k) {
    std::fill_n(inputs.begin(), std::min(gemm.block, gemm.k), 0);
    inputs[gemm.k] = HUGE_VAL;
    inputs.back() = NAN;
  }
}

}  // namespace

void evaluate_block_gemm(const Workload& workload, const TensorViews& inputs,
                         const TakeOutputs& take) {
  const auto& gemm = workload.get<BlockGemm>();
  const std::vector<float> rounded = rounded_inputs(gemm, inputs.at(Role::input));
  const int64_t width = std::clamp<int64_t>(kWeightsInAPart / gemm.k, 1, gemm.n);
  for (int64_t first = 0; first < gemm.n; first += width) {
    const int64_t columns = std::min(width, gemm.n - first);
    std::vector<float> weights(columns * gemm.k);
    parallel_for(columns, std::ssize(weights), [&](int64_t column) {
      dequantise_column(gemm, inputs, first + column, &weights[column * gemm.k]);
    });
    const TensorViews factors = {{Role::input, View(std::as_bytes(std::span(rounded)))},
                                 {Role::weights, View(std::as_bytes(std::span(weights)))}};
    const auto finish = [&](const OutputRun& run) {
      for (int64_t i = 0; i < std::ssize(run.values); ++i) {
        const int64_t own = run.first + i * run.step;
        const int64_t at = own / columns * gemm.n + first + own % columns;
        double value = run.values[i];
        if (workload.epilogue.bias)
          value += load_element(Element::f32, inputs.at(Role::bias), at % gemm.n);
        if (workload.epilogue.add)
          value += load_element(Element::f32, inputs.at(Role::residual), at);
        value = activate(workload.epilogue.activation, value);
        take({at, 1, std::span(&value, 1)});
      }
    };
    Gemm::op().evaluate({Gemm{.m = gemm.m, .n = columns, .k = gemm.k, .b = StorageB::nk}}, factors,
                        finish);
  }
}

TensorValues block_gemm_test_values(const Workload& workload, int set, uint64_t seed) {
  const auto& gemm = workload.get<BlockGemm>();
  const auto levels = static_cast<double>(1 << gemm.bits);
  // An input has the standard deviation 1, and a weight about a third of its range.
  const double typical_scale = kTypicalSum / std::sqrt(static_cast<double>(gemm.k)) / (levels / 3);
  std::mt19937_64 random(seed + set);
  TensorValues all;
  for (const Tensor& tensor : tensors_of(workload)) {
    if (tensor.use == Use::output) continue;
    Values& values = all[tensor.role] = Values(std::min(tensor.elements(), kPoolElements));
    for (double& value : values) {
      const double fraction = draw_fraction(random);
      if (tensor.role == Role::weights) {
        value = std::floor(256 * fraction);
      } else if (tensor.role == Role::w_scale) {
        value = typical_scale * (0.5 + fraction) * (random() % 4 == 0 ? -1 : 1);
      } else if (tensor.role == Role::w_zero_point) {
        value = (levels - 1) * (set == 0 ? 0.25 + fraction / 2 : fraction);
      } else {
        value = std::sqrt(3.0) * (2 * fraction - 1);
      }
      value = nearest_in(tensor.element, value);
    }
  }
  if (set > 0) spoil_test_inputs(gemm, all.at(Role::input));
  return all;
}

}  // namespace hone
