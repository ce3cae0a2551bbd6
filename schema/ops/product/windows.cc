#include "schema/ops/product/windows.h"

namespace hone {

Windows::Windows(const Workload& workload) : Windows(product_of(workload).windows(workload)) {}

Windows::Windows(Conv conv, int64_t weight_sets, bool by_output, int64_t input_step)
    : batches(weight_sets), conv_(std::move(conv)), by_output_(by_output), input_step_(input_step) {
  for (const Axis& axis : conv_.axes) outs_.push_back(conv_.out(axis));
  samples = conv_.n;
  in_pixels = conv_.in_pixels();
  out_pixels = conv_.out_pixels();
  taps = conv_.taps();
  groups = conv_.groups;
  group_in = conv_.c / groups;
  group_out = conv_.k / groups;
}

int64_t Windows::input_at(int64_t sample, int64_t pixel) const {
  const int64_t row = sample * in_pixels + pixel;
  if (input_step_ == 1) return row * in_channels();
  return row / input_step_ * input_step_ * in_channels() + row % input_step_;
}

int64_t Windows::output_at(int64_t row) const {
  if (conv_.out_layout() == Layout::nhwc) return row * out_channels();
  return row / out_pixels * out_pixels * out_channels() + row % out_pixels;
}

// The taps of the inner axes are listed first, and then repeated for each tap of the next axis.
void Windows::sources_of(int64_t row, std::span<int64_t> by_tap) const {
  by_tap[0] = input_at(row / out_pixels, 0);
  int64_t listed = 1;
  int64_t pitch = conv_.layout == Layout::nchw ? 1 : in_channels();
  for (size_t i = outs_.size(); i-- > 0;) {
    const Axis& axis = conv_.axes[i];
    const int64_t out = row % outs_[i];
    for (int64_t tap = axis.filter; tap-- > 0;) {
      int64_t at = out * axis.stride + tap * axis.dilation - axis.pad_before;
      if (conv_.transposed) {
        at = out + axis.pad_before - tap * axis.dilation;
        at = at % axis.stride == 0 ? at / axis.stride : -1;
      }
      const bool inside = at >= 0 && at < axis.in;
      for (int64_t j = 0; j < listed; ++j)
        by_tap[tap * listed + j] = inside && by_tap[j] >= 0 ? by_tap[j] + at * pitch : -1;
    }
    listed *= axis.filter;
    pitch *= axis.in;
    row /= outs_[i];
  }
}

int64_t Windows::filter_at(int64_t batch, int64_t channel) const {
  const int64_t first = batch * out_channels() * length();
  if (by_output_) return first + channel * length();
  return first + (channel / group_out * group_in * group_out + channel % group_out) * taps;
}

}  // namespace hone
