// Attention in float64, with a bound on each output's error, and the values that it is tested on.
#include <algorithm>
#include <numeric>
#include <random>

#include "base/numbers.h"
#include "base/parallel.h"
#include "base/random.h"
#include "schema/ops/attention/parts.h"

namespace hone {
namespace {

constexpr int64_t kQueriesInATask = 128;
constexpr double kFloatRounding = 0x1p-24;
// A float32 sum of a score and a mask that is so many times larger is the mask.
constexpr double kAbsorbingFactor = 0x1p26;

// It holds the keys and the values that one head of the queries meets.
class AttentionHead {
 public:
  AttentionHead(const Workload& workload, const TensorViews& inputs, int64_t head)
      : own_(workload.get<Attention>()),
        element_(workload.out),
        inputs_(inputs),
        head_(head),
        keys_(own_.dim * own_.kv),
        key_norms_(own_.kv),
        values_(own_.kv * own_.value_dim),
        value_sizes_(own_.kv) {
    const int64_t first = head / own_.group() * own_.kv;
    with_loader(element_, inputs.at(Role::key), [&](auto load) {
      for (int64_t at = 0; at < own_.kv * own_.dim; ++at) {
        const double value = load(first * own_.dim + at);
        keys_[at % own_.dim * own_.kv + at / own_.dim] = value;
        key_norms_[at / own_.dim] += value * value;
      }
    });
    for (double& norm : key_norms_) norm = std::sqrt(norm);
    with_loader(element_, inputs.at(Role::value), [&](auto load) {
      for (int64_t at = 0; at < std::ssize(values_); ++at) {
        values_[at] = load(first * own_.value_dim + at);
        double& size = value_sizes_[at / own_.value_dim];
        if (std::isfinite(values_[at])) size = std::max(size, std::abs(values_[at]));
      }
    });
  }

  void attend(int64_t query, const TakeOutputs& take) {
    find_scores(query);
    double largest = -HUGE_VAL;
    for (const double score : scores_) largest = std::isnan(score) ? NAN : std::max(largest, score);
    Values sums(own_.value_dim);
    double slack = 0;
    if (largest == -HUGE_VAL) {
      std::ranges::fill(sums, own_.empty == EmptyRows::zero ? 0 : NAN);
    } else {
      slack = weigh_values(largest, sums);
    }
    Values slacks(sums.size());
    const double tiniest = element_ == Element::f16 ? 0x1p-25 : 0;
    for (size_t i = 0; i < sums.size(); ++i) {
      if (std::isfinite(sums[i]))
        slacks[i] = slack + rounding_of(element_) * (std::abs(sums[i]) + slack) + tiniest;
    }
    take({(head_ * own_.q + query) * own_.value_dim, 1, sums, slacks});
  }

 private:
  void find_scores(int64_t query) {
    const int64_t count =
        own_.is_causal ? std::max<int64_t>(query + 1 + own_.kv - own_.q, 0) : own_.kv;
    scores_.assign(count, 0);
    errors_.resize(count);
    double squares = 0;
    for (int64_t i = 0; i < own_.dim; ++i) {
      const double factor =
          load_element(element_, inputs_.at(Role::query), (head_ * own_.q + query) * own_.dim + i);
      squares += factor * factor;
      const double* keys = &keys_[i * own_.kv];
      for (int64_t key = 0; key < count; ++key) scores_[key] += factor * keys[key];
    }
    const double roundings = kFloatRounding * (4 + std::sqrt(static_cast<double>(own_.dim)));
    const double error = roundings * std::sqrt(squares) * std::abs(own_.scale);
    for (int64_t key = 0; key < count; ++key) {
      double& score = scores_[key] *= own_.scale;
      if (own_.softcap > 0) score = own_.softcap * std::tanh(score / own_.softcap);
      errors_[key] = error * key_norms_[key];
    }
    if (own_.mask != Mask::none) apply_mask(query);
  }

  void apply_mask(int64_t query) {
    const Shape shape = own_.shape_of(Role::mask);
    const int64_t matrix = head_ / own_.heads % shape[0] * shape[1] + head_ % own_.heads % shape[1];
    const int64_t first = (matrix * shape[2] + query % shape[2]) * own_.kv;
    const Element element = own_.has_boolean_mask() ? Element::boolean : element_;
    with_loader(element, inputs_.at(Role::mask), [&](auto load) {
      for (int64_t key = 0; key < std::ssize(scores_); ++key) {
        const double entry = load(first + key);
        double& score = scores_[key];
        if (own_.has_boolean_mask() ? (entry != 0) != (own_.mask == Mask::boolean)
                                    : std::abs(entry) > kAbsorbingFactor * std::abs(score)) {
          score = own_.has_boolean_mask() ? own_.fill : entry;
          errors_[key] = 0;
        } else if (!own_.has_boolean_mask()) {
          errors_[key] += kFloatRounding * std::abs(score += entry);
        }
      }
    });
  }

  // Gives the bound on the sums' errors. A weight's own relative error moves a sum by its value,
  // and through the total by the sum itself.
  double weigh_values(double largest, Values& sums) const {
    double total = 0;
    double size = 0;
    double error = 0;
    double sized_error = 0;
    for (size_t key = 0; key < scores_.size(); ++key) {
      const double weight = std::exp(scores_[key] - largest);
      const double* values = &values_[key * sums.size()];
      for (size_t i = 0; i < sums.size(); ++i) sums[i] += weight * values[i];
      total += weight;
      if (weight == 0) continue;
      const double own =
          weight * (errors_[key] + kFloatRounding * 4 * (2 + largest - scores_[key]));
      size += weight * value_sizes_[key];
      error += own;
      sized_error += own * value_sizes_[key];
    }
    for (double& sum : sums) sum /= total;
    const double summing = kFloatRounding * (8 + std::sqrt(static_cast<double>(scores_.size())));
    return (sized_error + size * (error / total + summing)) / total;
  }

  const Attention& own_;
  Element element_;
  const TensorViews& inputs_;
  int64_t head_;
  Values keys_;  // They are transposed.
  Values key_norms_;
  Values values_;
  Values value_sizes_;
  Values scores_;
  Values errors_;  // These bound the scores' errors in float32.
};

// Now and then a whole row is left out: by minus infinity, or by the least number as exporters do.
void fill_test_mask(const Attention& own, const Tensor& tensor, int set, std::mt19937_64& random,
                    Values& values) {
  const std::array<double, 2> leaving = {-HUGE_VAL, limits_of(tensor.element).least};
  bool is_left_out = false;
  double left = 0;
  for (int64_t at = 0; at < std::ssize(values); ++at) {
    if (at % own.kv == 0) {
      is_left_out = set > 0 && random() % 4 == 0;
      left = leaving[set > 0 ? random() % 2 : 1];
    }
    const bool takes_part = !is_left_out && (random() % 8 > 0 || (set == 0 && at % own.kv == 0));
    values[at] = own.mask == Mask::real
                     ? (takes_part ? 2 * draw_fraction(random) - 1 : left)
                     : static_cast<double>(takes_part == (own.mask == Mask::boolean));
  }
}

}  // namespace

void evaluate_attention(const Workload& workload, const TensorViews& inputs,
                        const TakeOutputs& take) {
  const auto& own = workload.get<Attention>();
  const int64_t parts = ceil_div(own.q, kQueriesInATask);
  parallel_for(own.batch * own.heads * parts, workload.op().steps(workload), [&](int64_t task) {
    AttentionHead head(workload, inputs, task / parts);
    const int64_t first = task % parts * kQueriesInATask;
    for (int64_t query = first; query < std::min(own.q, first + kQueriesInATask); ++query)
      head.attend(query, take);
  });
}

TensorValues attention_test_values(const Workload& workload, int set, uint64_t seed) {
  const auto& own = workload.get<Attention>();
  // Uniform values up to this give scores with a standard deviation of about 2, or 12.
  const double reach = std::sqrt((set == 0 ? 6 : 36) / std::abs(own.scale) /
                                 std::sqrt(static_cast<double>(own.dim)));
  std::mt19937_64 random(seed + set);
  TensorValues all;
  for (const Tensor& tensor : tensors_of(workload)) {
    if (tensor.use == Use::output) continue;
    Values& values = all[tensor.role] = Values(std::min(tensor.elements(), kPoolElements));
    if (tensor.role == Role::mask) {
      fill_test_mask(own, tensor, set, random, values);
    } else {
      const double most = tensor.role == Role::value ? kTypicalSum : std::min(reach, 0x1p12);
      for (double& value : values) value = most * (2 * draw_fraction(random) - 1);
      // This spoils the first query, or those that meet the last head's last value.
      if (set > 0 && tensor.role != Role::key && own.q > 2 && own.batch * own.kv_heads > 1)
        values[tensor.role == Role::query ? 0 : values.size() - 1] = NAN;
    }
    for (double& value : values) value = nearest_in(tensor.element, value);
  }
  return all;
}

}  // namespace hone
