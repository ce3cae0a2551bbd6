// Which elements each output of a GEMM or a convolution is made of. The outputs form a matrix: a
// row is an output pixel of one image, or a row of one GEMM, and a column is an output channel. An
// output sums, over the taps and its group's input channels, an input times a weight.
//
// Positions count elements, in the workload's own layouts.
#pragma once

#include <span>

#include "schema/ops/conv.h"

namespace hone {

class Windows {
 public:
  explicit Windows(const Workload& workload);
  // The images of `conv`, which may have no axes, fall into runs with `weight_sets` sets of
  // weights. With `by_output`, each filter's weights lie together.
  Windows(Conv conv, int64_t weight_sets, bool by_output, int64_t input_step);

  // An image is a sample, and so is a GEMM's row, which has one pixel.
  int64_t samples;
  int64_t in_pixels;
  int64_t out_pixels;
  int64_t taps;
  int64_t groups;
  int64_t group_in;
  int64_t group_out;
  int64_t batches;  // The rows fall into equal runs, each with weights of its own.

  const Axes& axes() const { return conv_.axes; }
  int64_t rows() const { return samples * out_pixels; }
  int64_t batch_rows() const { return rows() / batches; }
  int64_t in_channels() const { return groups * group_in; }
  int64_t out_channels() const { return groups * group_out; }
  int64_t length() const { return taps * group_in; }

  // The input channels of a pixel lie this far apart, as do the output channels.
  int64_t input_step() const { return input_step_; }
  int64_t output_step() const { return conv_.out_layout() == Layout::nchw ? out_pixels : 1; }
  // These give the position of the first channel.
  int64_t input_at(int64_t sample, int64_t pixel) const;
  int64_t output_at(int64_t row) const;
  // Gives input_at() of the pixel that each tap reads, or -1 if it reads none.
  void sources_of(int64_t row, std::span<int64_t> by_tap) const;

  // A filter's weight for its group's input channel c is at filter_at() + c * weight_step() + tap.
  int64_t filter_at(int64_t batch, int64_t channel) const;
  int64_t weight_step() const { return by_output_ ? taps : group_out * taps; }

 private:
  Conv conv_;
  std::vector<int64_t> outs_;
  bool by_output_;
  int64_t input_step_ = 1;
};

}  // namespace hone
