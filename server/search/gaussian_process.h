// A Gaussian process over configs.
//
// Two configs are alike by the product of how alike they are in each dimension. A dimension has few
// values, so each factor comes from a small table, and no prediction takes an exponential. Times
// jump between neighbouring values of a knob, so a smooth kernel alone would be too sure of itself.
// Each table therefore mixes several notions of distance, whose weights are learnt from the
// results.
#pragma once

#include <memory>
#include <vector>

#include "kernels/space/space.h"

namespace hone {

// A knob, or something that follows from the knobs.
struct Dimension {
  std::vector<float> places;  // Its values have these places, from 0 to 1.
  std::vector<int> kinds;     // Values of one kind may be alike wherever they lie.
  float weight = 1;           // This is how much it is expected to matter, beside a knob.
};

struct Point {
  Ranks ranks;  // In each dimension.
  // This is what others have measured for it. The value is expected to rise with these.
  std::vector<float> hints;
};

class GaussianProcess {
 public:
  explicit GaussianProcess(std::vector<Dimension> dimensions);
  GaussianProcess(GaussianProcess&&) noexcept;
  ~GaussianProcess();

  // The first points have `values`, each from 0 to 1. The rest have been tried without giving one,
  // so they only leave less to find out near them. With `learns`, the weights take a step towards
  // those that explain the values best.
  void fit(const std::vector<Point>& points, const std::vector<float>& values, bool learns);
  // After fit(): one for each point, 1 where it failed and 0 where it ran or is running.
  void fit_failures(const std::vector<float>& failed);

  struct Prediction {
    float mean = 0;
    float deviation = 0;
    float failure = 0;  // The chance of one.
  };
  // Without `exact`, a deviation is only an upper bound, which takes far less work.
  std::vector<Prediction> predict(const std::vector<const Point*>& points, bool exact) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace hone
