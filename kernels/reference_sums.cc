#include "kernels/reference_sums.h"

namespace hone {
namespace {

// sums[i] += scale * row[i]. Both operators are arranged round this loop, which vectorises. A float
// holds any weight exactly.
void add_scaled(Values& sums, int64_t first, double scale, const float* row, int64_t count) {
  double* out = sums.data() + first;
  for (int64_t i = 0; i < count; ++i) out[i] += scale * row[i];
}

Values sums_of(const Gemm& gemm, const Values& a, const Values& b) {
  Values sums(gemm.batch * gemm.m * gemm.n);
  std::vector<float> b_by_k(gemm.k * gemm.n);
  for (int64_t batch = 0; batch < gemm.batch; ++batch) {
    for (int64_t k = 0; k < gemm.k; ++k) {
      for (int64_t n = 0; n < gemm.n; ++n) {
        const int64_t at = gemm.b == StorageB::kn ? k * gemm.n + n : n * gemm.k + k;
        b_by_k[k * gemm.n + n] = static_cast<float>(b[batch * gemm.k * gemm.n + at]);
      }
    }
    for (int64_t m = 0; m < gemm.m; ++m) {
      for (int64_t k = 0; k < gemm.k; ++k) {
        const int64_t at = gemm.a == StorageA::mk ? m * gemm.k + k : k * gemm.m + m;
        add_scaled(sums, (batch * gemm.m + m) * gemm.n, a[batch * gemm.m * gemm.k + at],
                   &b_by_k[k * gemm.n], gemm.n);
      }
    }
  }
  return sums;
}

// The weights as [tap][input channel][output channel within its group].
std::vector<float> by_tap(const Conv& conv, const Values& weights) {
  const int64_t group_in = conv.c / conv.groups;
  const int64_t group_out = conv.k / conv.groups;
  const int64_t taps = conv.taps();
  std::vector<float> result(weights.size());
  for (int64_t c = 0; c < conv.c; ++c) {
    for (int64_t k = 0; k < group_out; ++k) {
      const int64_t filter = conv.transposed
                                 ? c * group_out + k
                                 : (c / group_in * group_out + k) * group_in + c % group_in;
      for (int64_t tap = 0; tap < taps; ++tap) {
        result[(tap * conv.c + c) * group_out + k] =
            static_cast<float>(weights[filter * taps + tap]);
      }
    }
  }
  return result;
}

// A filter steps over the output of a convolution and over the input of a transposed one. Gives the
// pixel on the other side that `tap` links `pixel` with, or -1 if that lies in the padding.
int64_t linked_pixel(const Conv& conv, int64_t pixel, int64_t tap) {
  int64_t linked = 0;
  int64_t pitch = 1;
  for (auto axis = conv.axes.rbegin(); axis != conv.axes.rend(); ++axis) {
    const int64_t near = conv.transposed ? axis->in : conv.out(*axis);
    const int64_t far = conv.transposed ? conv.out(*axis) : axis->in;
    const int64_t at =
        pixel % near * axis->stride + tap % axis->filter * axis->dilation - axis->pad_before;
    if (at < 0 || at >= far) return -1;
    linked += at * pitch;
    pitch *= far;
    pixel /= near;
    tap /= axis->filter;
  }
  return linked;
}

// Channels last, whatever the layout.
Values sums_of(const Conv& conv, const Values& input, const Values& weights) {
  const int64_t in_pixels = conv.in_pixels();
  const int64_t out_pixels = conv.out_pixels();
  const int64_t group_in = conv.c / conv.groups;
  const int64_t group_out = conv.k / conv.groups;
  const std::vector<float> filters = by_tap(conv, weights);
  Values sums(conv.n * out_pixels * conv.k);
  for (int64_t n = 0; n < conv.n; ++n) {
    for (int64_t pixel = 0; pixel < (conv.transposed ? in_pixels : out_pixels); ++pixel) {
      for (int64_t tap = 0; tap < conv.taps(); ++tap) {
        const int64_t linked = linked_pixel(conv, pixel, tap);
        if (linked < 0) continue;
        const int64_t from = conv.transposed ? pixel : linked;
        const int64_t to = conv.transposed ? linked : pixel;
        for (int64_t c = 0; c < conv.c; ++c) {
          const int64_t at = conv.layout == Layout::nhwc ? (n * in_pixels + from) * conv.c + c
                                                         : (n * conv.c + c) * in_pixels + from;
          add_scaled(sums, (n * out_pixels + to) * conv.k + c / group_in * group_out, input[at],
                     &filters[(tap * conv.c + c) * group_out], group_out);
        }
      }
    }
  }
  return sums;
}

}  // namespace

Values sums_of_products(const Workload& workload, const Values& input, const Values& weights) {
  return workload.conv() != nullptr ? sums_of(*workload.conv(), input, weights)
                                    : sums_of(*workload.gemm(), input, weights);
}

}  // namespace hone
