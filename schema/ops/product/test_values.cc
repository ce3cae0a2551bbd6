// The seeded values that sums of products are verified and timed on.
#include <algorithm>
#include <cmath>
#include <random>

#include "base/random.h"
#include "schema/ops/product/operator.h"

namespace hone {
namespace {

class TestValueMaker {
 public:
  TestValueMaker(const Workload& workload, uint64_t seed, bool shifts_zeros)
      : workload_(workload),
        length_(static_cast<double>(reduction_length(workload))),
        symmetric_(!shifts_zeros && workload.dtype.weights == Element::s8),
        random_(seed) {}

  // Gives each tensor's pool.
  TensorValues make() && {
    if (is_float(workload_.dtype.input)) {
      make_floats();
    } else if (clips_raw_sums()) {
      make_small_integers();
    } else {
      make_integers();
    }
    if (workload_.has_scales()) make_scales();
    if (workload_.quant == Quant::minmax) make_ranges();
    return std::move(values_);
  }

 private:
  double between(double least, double most) {
    return least + draw_fraction(random_) * (most - least);
  }

  // Does nothing for a tensor that the workload lacks.
  template <class Draw>
  void fill_with(Role role, Draw draw) {
    for (const Tensor& tensor : tensors_of(workload_)) {
      if (tensor.role != role) continue;
      Values& values = values_[role] = Values(std::min(tensor.elements(), kPoolElements));
      for (double& value : values) value = nearest_in(tensor.element, draw());
    }
  }
  void fill(Role role, double least, double most) {
    fill_with(role, [&] { return between(least, most); });
  }
  void fill_range(Role role, Element element) {
    fill(role, limits_of(element).least - 0.5, limits_of(element).most + 0.5);
  }

  void make_floats() {
    const double reach = 3 * kTypicalSum / std::sqrt(length_);
    fill(Role::input, -1, 1);
    fill(Role::weights, -reach, reach);
    // A tie of TF32 may go either way, so there are none.
    for (const Role role : {Role::input, Role::weights}) {
      for (double& value : workload_.dtype.is_tf32 ? std::span(values_[role]) : std::span<double>())
        value = std::bit_cast<float>(std::bit_cast<uint32_t>(static_cast<float>(value)) | 1);
    }
    if (workload_.dtype.has_half_sums) make_exact_in_halves(reach);
    fill(Role::bias, -1, 1);
    fill(Role::residual, -1, 1);
    fill(Role::factors, 0.5, 1.5);
  }

  // The factors get so few digits that f16 holds every sum of kHalfChain products exactly. So a
  // misplaced term shows as sharply as with f32 sums. Hard inputs then test the roundings.
  void make_exact_in_halves(double reach) {
    constexpr int64_t kInputSteps = 4;
    constexpr int64_t kWeightSteps = 2048 / kHalfChain / kInputSteps;
    const double step = std::exp2(std::ceil(std::log2(reach / kWeightSteps)));
    for (double& value : values_[Role::input])
      value = std::round(value * kInputSteps) / kInputSteps;
    for (double& value : values_[Role::weights]) value = std::round(value / step) * step;
  }

  // Over their whole range, which is where an instruction that saturates shows.
  void make_integers() {
    const Element input = workload_.dtype.input;
    const Element weight = workload_.dtype.weights;
    fill_range(Role::input, input);
    fill_range(Role::weights, weight);
    fill_zero_points(Role::x_zero_point, input);
    fill_zero_points(Role::w_zero_point, weight);
    const double reach = std::sqrt(length_) * (input == Element::b1 ? 2 : 4000);
    fill(Role::bias, -reach, reach);
    if (workload_.quant == Quant::minmax) fill_range(Role::bias, Element::s8);
    if (is_eight_bit(workload_.out)) {
      fill_range(Role::residual, workload_.out);
    } else {
      fill(Role::residual, workload_.has_scales() ? -1 : -reach,
           workload_.has_scales() ? 1 : reach);
    }
  }

  void fill_zero_points(Role role, Element element) {
    const double middle = limits_of(element).least + 128;
    const double reach = role == Role::w_zero_point && symmetric_ ? 0
                         : between(0, 1) < 0.5                    ? -12
                                                                  : 12;
    fill(role, middle + reach / 12, middle + reach);
  }

  // With no scale to bring them down, sums of full-range integers would all be clipped to the same
  // few outputs, or pass an activation's curve by, which proves nothing.
  bool clips_raw_sums() const {
    const Activation activation = workload_.epilogue.activation;
    return !workload_.has_scales() &&
           (is_eight_bit(workload_.out) || activation > Activation::relu);
  }

  // A few elements of each sum are one away from their zero point.
  void make_small_integers() {
    const auto sparse = [&](Role role, Element element, double zero, double chance) {
      const double least = std::max(zero - 1, limits_of(element).least);
      fill_with(role, [&] {
        if (between(0, 1) > std::min(chance, 0.5)) return zero;
        return least < zero && between(0, 1) < 0.5 ? least : zero + 1;
      });
    };
    const double zero = workload_.has_zero_points() ? 7 : 0;
    const bool counts_differences =
        workload_.dtype == DataType::b1 && workload_.bits == Bits::count_xor;
    fill(Role::x_zero_point, zero, zero);
    const double weight_zero = symmetric_ ? 0 : zero;
    fill(Role::w_zero_point, weight_zero, weight_zero);
    sparse(Role::input, workload_.dtype.input, zero, (counts_differences ? 1.5 : 6) / length_);
    sparse(Role::weights, workload_.dtype.weights, weight_zero,
           counts_differences ? 1.5 / length_ : 1);
    fill(Role::bias, -2, 2);
    fill(Role::residual, -2, 2);
  }

  // The real sums get the typical size, and the output's range clips a few of them.
  void make_scales() {
    constexpr double kIntegerDeviation = 74;
    const double zero_points = 12.0 * 12 * length_;
    const double typical =
        std::hypot(kIntegerDeviation * kIntegerDeviation * std::sqrt(length_), zero_points / 2);
    fill(Role::x_scale, 0.01, 0.02);
    const double weight_scale = kTypicalSum / typical / values_.at(Role::x_scale)[0];
    fill(Role::w_scale, 0.7 * weight_scale, 1.4 * weight_scale);
    if (!is_eight_bit(workload_.out)) return;
    const double step = workload_.epilogue.activation == Activation::sigmoid ? 0.01 : 0.06;
    fill(Role::y_scale, step, 1.3 * step);
    fill(Role::add_scale, 0.01, 0.02);
    fill_zero_points(Role::y_zero_point, workload_.out);
    fill_zero_points(Role::add_zero_point, workload_.out);
  }

  void make_ranges() {
    for (const auto& [least, most] :
         {std::pair{Role::min_data, Role::max_data}, {Role::min_weight, Role::max_weight}}) {
      fill(least, -2, -0.5);
      fill(most, 0.5, 2);
    }
    const double reach = clips_raw_sums() ? 0.02 : 3;
    fill(Role::min_bias, -reach, -reach / 2);
    fill(Role::max_bias, reach / 2, reach);
  }

  const Workload& workload_;
  double length_;
  bool symmetric_;
  std::mt19937_64 random_;
  TensorValues values_;
};

}  // namespace

int ProductOperator::test_sets(const Workload& workload) const {
  return workload.has_zero_points() && workload.dtype.weights == Element::s8 ? 2 : 1;
}

TensorValues ProductOperator::test_values(const Workload& workload, int set, uint64_t seed) const {
  return TestValueMaker(workload, seed, set > 0).make();
}

}  // namespace hone
