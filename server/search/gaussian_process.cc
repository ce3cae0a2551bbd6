#include "server/search/gaussian_process.h"

#include <Eigen/Cholesky>
#include <array>
#include <cmath>
#include <utility>

namespace hone {
namespace {

using Matrix = Eigen::MatrixXf;
using Vector = Eigen::VectorXf;

constexpr size_t kNotions = 3;  // There are so many notions of distance.
constexpr std::array<float, kNotions> kUsualWeights = {1, 0.08F, 0.15F};
constexpr float kSwitchWeight =
    0.3F;  // This suits a knob with two values, which are as far apart as can be.
constexpr float kUsualVariance = 0.04F;
constexpr float kFirstTrust = 0.4F;
constexpr float kTrustVariance = 0.3F;
constexpr float kStep = 0.2F;
constexpr float kJitter = 2e-4F;  // Keeps the covariance positive in single precision.

// The logarithm of a positive number, which climbs its posterior by Adam's rule.
class Learnt {
 public:
  Learnt(float usual, float doubt) : usual_(std::log(usual)), doubt_(doubt), log_(usual_) {}

  float value() const { return std::exp(log_); }
  // `slope` is that of the log likelihood, by this number's logarithm.
  void climb(float slope) {
    slope -= (log_ - usual_) / (doubt_ * doubt_);
    drift_ = (drift_ + slope) / 2;
    squares_ = 0.9F * squares_ + 0.1F * slope * slope;
    log_ += kStep * drift_ / std::sqrt(squares_ + 0.01F);
  }

 private:
  float usual_;
  float doubt_;
  float log_;
  float drift_ = 0;
  float squares_ = 0.3F;
};

// Says how far apart two values are: by their places, by being different at all, and by their
// kinds.
std::array<float, kNotions> distances(const Dimension& dimension, size_t a, size_t b) {
  const float gap = std::abs(dimension.places[a] - dimension.places[b]);
  return {std::pow(gap, 1.5F), a != b ? 1.0F : 0.0F,
          dimension.kinds[a] != dimension.kinds[b] ? 1.0F : 0.0F};
}

}  // namespace

struct GaussianProcess::State {
  explicit State(std::vector<Dimension> given) : dimensions(std::move(given)) {
    for (const Dimension& dimension : dimensions) {
      const float share = dimension.weight * (dimension.places.size() == 2 ? kSwitchWeight : 1);
      weights.push_back({{{kUsualWeights[0] * share, 1},
                          {kUsualWeights[1] * share, 1},
                          {kUsualWeights[2] * share, 1}}});
    }
  }

  // Each dimension gets a column for each of its values, which says how alike that is to each
  // point.
  void lay_out(const std::vector<Point>& points) {
    const auto count = std::ssize(points);
    likeness.resize(dimensions.size());
    for (size_t d = 0; d < dimensions.size(); ++d) {
      const size_t size = dimensions[d].places.size();
      Matrix table(size, size);
      for (size_t at = 0; at < size * size; ++at) {
        const auto apart = distances(dimensions[d], at / size, at % size);
        float sum = 0;
        for (size_t i = 0; i < kNotions; ++i) sum += weights[d][i].value() * apart[i];
        table(static_cast<Eigen::Index>(at)) = std::exp(-sum);
      }
      likeness[d].resize(count, table.cols());
      for (Eigen::Index i = 0; i < count; ++i)
        likeness[d].row(i) = table.col(points[i].ranks[d]).transpose();
    }
    hints.resize(count, std::ssize(points[0].hints));
    for (Eigen::Index i = 0; i < count; ++i) hints.row(i) = centred_hints(points[i]).transpose();
  }

  static Vector centred_hints(const Point& point) {
    return Eigen::Map<const Vector>(point.hints.data(), std::ssize(point.hints)).array() - 0.5F;
  }
  // Gives what the hints alone say, before any result has shown how far to trust them.
  static float hinted(const Point& point) {
    return point.hints.empty() ? 0 : kFirstTrust * centred_hints(point).mean();
  }

  // This takes the kernel's product alone, with a column for each of `points`.
  template <class At>
  Matrix products(Eigen::Index count, At point) const {
    Matrix all = Matrix::Constant(hints.rows(), count, signal.value() * variance);
    for (Eigen::Index i = 0; i < count; ++i) {
      for (size_t d = 0; d < dimensions.size(); ++d)
        all.col(i).array() *= likeness[d].col(point(i).ranks[d]).array();
    }
    return all;
  }
  // The doubt about the mean, and about the trust that each hint deserves.
  float level() const { return variance; }
  float hint_variance() const {
    return kTrustVariance / std::max(1.0F, static_cast<float>(hints.cols()));
  }

  // One step up the marginal likelihood of the points that have values.
  void learn(const std::vector<Point>& points, const Matrix& product, Eigen::Index count) {
    Matrix inverse = Matrix::Identity(count, count);
    factor.topLeftCorner(count, count).triangularView<Eigen::Lower>().solveInPlace(inverse);
    Matrix slopes = solution.head(count) * solution.head(count).transpose();
    slopes.selfadjointView<Eigen::Lower>().rankUpdate(inverse.transpose(), -1);
    noise.climb(0.5F * slopes.trace() * noise.value() * variance);
    slopes.array() *= product.topLeftCorner(count, count).array();
    slopes.triangularView<Eigen::StrictlyUpper>().setZero();
    signal.climb(slopes.sum() - 0.5F * slopes.trace());
    for (size_t d = 0; d < dimensions.size(); ++d) {
      const auto size = likeness[d].cols();
      Matrix by_column = Matrix::Zero(count, size);
      for (Eigen::Index j = 0; j < count; ++j) by_column.col(points[j].ranks[d]) += slopes.col(j);
      Matrix by_pair = Matrix::Zero(size, size);
      for (Eigen::Index i = 0; i < count; ++i) by_pair.row(points[i].ranks[d]) += by_column.row(i);
      std::array<float, kNotions> sums{};
      for (Eigen::Index at = 0; at < size * size; ++at) {
        const auto apart = distances(dimensions[d], at / size, at % size);
        for (size_t i = 0; i < kNotions; ++i) sums[i] += by_pair(at) * apart[i];
      }
      for (size_t i = 0; i < kNotions; ++i) weights[d][i].climb(-sums[i] * weights[d][i].value());
    }
  }

  std::vector<Dimension> dimensions;
  std::vector<std::array<Learnt, kNotions>> weights;
  Learnt signal{2, 0.3F};  // Both are shares of the variance.
  Learnt noise{0.01F, 1};

  std::vector<Matrix> likeness;
  Matrix hints;
  float mean = 0;
  float variance = 0;
  Matrix factor;  // Cholesky's, of the points' covariance.
  Vector solution;
  Vector failures;
};

GaussianProcess::GaussianProcess(std::vector<Dimension> dimensions)
    : state_(std::make_unique<State>(std::move(dimensions))) {}
GaussianProcess::GaussianProcess(GaussianProcess&&) noexcept = default;
GaussianProcess::~GaussianProcess() = default;

void GaussianProcess::fit(const std::vector<Point>& points, const std::vector<float>& values,
                          bool learns) {
  State& s = *state_;
  const auto count = std::ssize(values);
  Vector residuals(count);
  for (Eigen::Index i = 0; i < count; ++i) residuals[i] = values[i] - State::hinted(points[i]);
  s.mean = count > 0 ? residuals.mean() : 0.5F;
  residuals.array() -= s.mean;
  // A few values say little of the spread of the rest.
  s.variance = (residuals.squaredNorm() + 2 * kUsualVariance) / static_cast<float>(count + 2);

  s.lay_out(points);
  const Matrix product = s.products(
      std::ssize(points), [&](Eigen::Index i) -> auto& { return points[i]; });
  s.factor = product.array() + s.level();
  if (s.hints.cols() > 0) s.factor.noalias() += s.hint_variance() * s.hints * s.hints.transpose();
  s.factor.diagonal().array() +=
      s.noise.value() * s.variance + kJitter * s.factor.diagonal().maxCoeff();
  const Eigen::LLT<Eigen::Ref<Matrix>> in_place(s.factor);
  const auto lower =
      std::as_const(s.factor).topLeftCorner(count, count).triangularView<Eigen::Lower>();
  s.solution = Vector::Zero(std::ssize(points));
  s.solution.head(count) = lower.transpose().solve(lower.solve(residuals));
  s.failures = Vector::Zero(std::ssize(points));
  if (learns && count >= 4) {
    s.learn(points, product, count);
    fit(points, values, false);
  }
}

void GaussianProcess::fit_failures(const std::vector<float>& failed) {
  const auto lower = std::as_const(state_->factor).triangularView<Eigen::Lower>();
  state_->failures = lower.transpose().solve(
      lower.solve(Eigen::Map<const Vector>(failed.data(), std::ssize(failed))));
}

std::vector<GaussianProcess::Prediction> GaussianProcess::predict(
    const std::vector<const Point*>& points, bool exact) const {
  const State& s = *state_;
  Matrix covariances = s.products(
      std::ssize(points), [&](Eigen::Index i) -> auto& { return *points[i]; });
  const float own = s.signal.value() * s.variance;
  std::vector<Prediction> predictions(points.size());
  std::vector<float> priors(points.size(), own + s.level());
  for (size_t i = 0; i < points.size(); ++i) {
    auto column = covariances.col(static_cast<Eigen::Index>(i));
    const float closest = column.maxCoeff() / own;
    column.array() += s.level();
    if (s.hints.cols() > 0) {
      const Vector hints = State::centred_hints(*points[i]);
      column.noalias() += s.hints * (s.hint_variance() * hints);
      priors[i] += s.hint_variance() * hints.squaredNorm();
    }
    predictions[i] = {s.mean + State::hinted(*points[i]) + column.dot(s.solution),
                      std::sqrt(own * std::max(1 - closest * closest, 1e-4F)),
                      std::clamp(column.dot(s.failures), 0.0F, 1.0F)};
  }
  if (!exact) return predictions;
  s.factor.triangularView<Eigen::Lower>().solveInPlace(covariances);
  for (size_t i = 0; i < points.size(); ++i) {
    const float left = priors[i] - covariances.col(static_cast<Eigen::Index>(i)).squaredNorm();
    predictions[i].deviation = std::sqrt(std::max(left, 1e-4F * own));
  }
  return predictions;
}

}  // namespace hone
