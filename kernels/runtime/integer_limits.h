// Integer results are exact, or refused. This decides which, from the constants that `pack` is
// given. It stands alone and needs only libc, because exported libraries get a copy.
#pragma once

#include <cfloat>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <cstring>

namespace hone_limits {

// These statuses lie clear of CUDA's and OpenCL's.
enum Refusal {
  kBadScale = 10001,
  kScalesOverflow,
  kBadRange,
  kSumsOverflow,
  kBiasOverflows,  // Only a run can find this.
  kNoMemory,
  kBadSize,
  kBadArray
};

inline const char* explain(int status) {
  switch (status) {
    case 0: return "success";
    case kBadScale: return "each scale must be a positive, finite number";
    case kScalesOverflow:
      return "the scales overflow float32 when they are multiplied, and divided by y_scale";
    case kBadRange: return "each range must be finite, and its min must not be above its max";
    case kSumsOverflow:
      return "with these weights and this bias, or with any that weights=dynamic allows, some "
             "input "
             "takes a sum beyond int32; split the sum, or use a float type";
    case kBiasOverflows:
      return "min_data is above max_data, the output's range is beyond float32, or the bias would "
             "take over half of that range; widen the range of the data or the weights";
    case kNoMemory: return "there is not enough memory to check the constants";
    case kBadSize: return "the sizes are null, or one of them is outside its range";
    case kBadArray: return "an array is null, or is not aligned to 16 bytes";
    default: return "the device's driver failed, and this is its status";
  }
}

enum Values { kUnsigned, kSigned, kBits };

// A layer's constants, as handles that the caller can read. Those that it lacks are null, as are
// dynamic weights.
struct Constants {
  const void* weights;
  const void* bias;
  const void* x_scale;
  const void* x_zero_point;
  const void* w_scale;
  const void* w_zero_point;
  const void* y_scale;
  const void* add_scale;
  const void* min_weight;
  const void* max_weight;
  const void* min_bias;
  const void* max_bias;
};

// The weights lie as [blocks][rows][columns][run]. An output sums one column of one block.
struct Shape {
  int64_t blocks, rows, columns, run;
  int64_t channels;
  int input_values, weight_values;
  bool per_channel;
};

// A copy of one constant on the host.
template <class T>
class Copy {
 public:
  // Does nothing if there is no handle, or `status` is a failure already.
  template <class Read>
  Copy(const void* handle, int64_t count, const Read& read, int& status) {
    if (handle == nullptr || status != 0) return;
    values_ = static_cast<T*>(calloc(count, sizeof(T)));
    status = values_ == nullptr ? kNoMemory : read(handle, values_, count * sizeof(T));
  }
  Copy(const Copy&) = delete;
  Copy& operator=(const Copy&) = delete;
  ~Copy() { free(values_); }

  T at(int64_t index, T absent) const { return values_ == nullptr ? absent : values_[index]; }

 private:
  T* values_ = nullptr;
};

inline int read_host(const void* from, void* to, size_t bytes) {
  memcpy(to, from, bytes);
  return 0;
}

inline bool is_scale(float value) { return value > 0 && value <= FLT_MAX; }

template <class Read>
int check_scales(const Shape& shape, const Constants& given, const Read& read) {
  int status = 0;
  const int64_t count = shape.per_channel ? shape.channels : 1;
  const Copy<float> weights(given.w_scale, count, read, status);
  const float input = Copy<float>(given.x_scale, 1, read, status).at(0, 1);
  const float output = Copy<float>(given.y_scale, 1, read, status).at(0, 1);
  const float residual = Copy<float>(given.add_scale, 1, read, status).at(0, output);
  for (int64_t i = 0; status == 0 && i < count; ++i) {
    const float weight = weights.at(i, 1);
    if (!is_scale(input) || !is_scale(weight) || !is_scale(output) || !is_scale(residual))
      return kBadScale;
    if (input * weight / output > FLT_MAX || residual / output > FLT_MAX) return kScalesOverflow;
  }
  return status;
}

template <class Read>
int check_range(const void* least, const void* most, const Read& read) {
  int status = 0;
  const float low = Copy<float>(least, 1, read, status).at(0, 0);
  const float high = Copy<float>(most, 1, read, status).at(0, 0);
  return status != 0 || (-FLT_MAX <= low && low <= high && high <= FLT_MAX) ? status : kBadRange;
}

struct Interval {
  int64_t least, most;

  Interval operator*(Interval other) const {
    const int64_t a = least * other.most;
    const int64_t b = most * other.least;
    const int64_t c = least * other.least;
    const int64_t d = most * other.most;
    return {a < b ? a : b, c > d ? c : d};  // The left one holds 0.
  }
};

inline int64_t value_of(int values, uint8_t byte) {
  return values == kSigned ? static_cast<int8_t>(byte) : byte;
}

// Gives the range of the values less their zero point.
inline Interval interval_of(int values, uint8_t zero_point) {
  if (values == kBits) return {-1, 1};
  const int64_t least = (values == kSigned ? -128 : 0) - value_of(values, zero_point);
  return {least, least + 255};
}

// The weights are read only if their type alone leaves the question open.
template <class Read>
int check_sums(const Shape& shape, const Constants& given, const Read& read) {
  int status = 0;
  // With ranges, the bias is only known on a run, which gives it half of the room.
  const bool has_ranges = given.min_weight != nullptr;
  const int64_t limit = has_ranges && given.bias != nullptr ? INT32_MAX / 2 : INT32_MAX;
  const Copy<int32_t> biases(has_ranges ? nullptr : given.bias, shape.channels, read, status);
  const Copy<uint8_t> zeros(given.w_zero_point, shape.per_channel ? shape.channels : 1, read,
                            status);
  const Interval inputs =
      interval_of(shape.input_values, Copy<uint8_t>(given.x_zero_point, 1, read, status).at(0, 0));
  const auto zero_of = [&](int64_t channel) {
    return zeros.at(shape.per_channel ? channel : 0, 0);
  };
  const auto fits = [&](int64_t channel, Interval sums) {
    return sums.least + biases.at(channel, 0) >= -limit - 1 &&
           sums.most + biases.at(channel, 0) <= limit;
  };
  bool is_open = false;
  for (int64_t channel = 0; channel < shape.channels; ++channel) {
    const Interval term = inputs * interval_of(shape.weight_values, zero_of(channel));
    const int64_t terms = shape.rows * shape.run;
    is_open |= !fits(channel, {terms * term.least, terms * term.most});
  }
  if (status != 0 || !is_open) return status;
  if (given.weights == nullptr || shape.weight_values == kBits) return kSumsOverflow;

  const int64_t filters = shape.blocks * shape.columns;
  const Copy<uint8_t> weights(given.weights, filters * shape.rows * shape.run, read, status);
  for (int64_t filter = 0; status == 0 && filter < filters; ++filter) {
    const int64_t zero = value_of(shape.weight_values, zero_of(filter % shape.channels));
    Interval sums = {0, 0};
    for (int64_t row = 0; row < shape.rows; ++row) {
      const int64_t first =
          ((filter / shape.columns * shape.rows + row) * shape.columns + filter % shape.columns) *
          shape.run;
      for (int64_t at = first; at < first + shape.run; ++at) {
        const int64_t weight = value_of(shape.weight_values, weights.at(at, 0)) - zero;
        const Interval term = inputs * Interval{weight, weight};
        sums = {sums.least + term.least, sums.most + term.most};
      }
    }
    if (!fits(filter % shape.channels, sums)) return kSumsOverflow;
  }
  return status;
}

// 0, a Refusal, or the failure of read(handle, to, bytes), which copies a constant to the host.
template <class Read>
int check(const Shape& shape, const Constants& given, const Read& read) {
  int status = check_scales(shape, given, read);
  if (status == 0) status = check_range(given.min_weight, given.max_weight, read);
  if (status == 0) status = check_range(given.min_bias, given.max_bias, read);
  return status != 0 ? status : check_sums(shape, given, read);
}

}  // namespace hone_limits
