// A Workload is an operator with its shape, types, layout and epilogue: all that decides which
// kernel is right for it, and nothing about the device. See docs/workloads.md.
#pragma once

#include <cstdint>
#include <memory>
#include <variant>
#include <vector>

#include "schema/target.h"

namespace hone {

namespace custom {
struct Definition;
}

enum class Layout { nhwc, nchw };
enum class StorageA { mk, km };
enum class StorageB { kn, nk };
enum class Weights { constant, dynamic };
enum class DataType { f32, f16, bf16, s8s8, u8s8, u8u8, b1 };
enum class Element { f32, f16, bf16, s32, s8, u8, b1 };
enum class Quant { none, tensor, channel, minmax };
enum class Bits { count_xor, count_and, bipolar, mixed };
enum class Activation { none, relu, relu6, hardswish, sigmoid, silu, gelu };

constexpr auto names_of(Layout) { return words("nhwc", "nchw"); }
constexpr auto names_of(StorageA) { return words("mk", "km"); }
constexpr auto names_of(StorageB) { return words("kn", "nk"); }
constexpr auto names_of(Weights) { return words("const", "dynamic"); }
constexpr auto names_of(DataType) {
  return words("f32", "f16", "bf16", "s8s8", "u8s8", "u8u8", "b1");
}
constexpr auto names_of(Element) { return words("f32", "f16", "bf16", "s32", "s8", "u8", "b1"); }
constexpr auto names_of(Quant) { return words("none", "tensor", "channel", "minmax"); }
constexpr auto names_of(Bits) { return words("xor", "and", "bipolar", "mixed"); }
constexpr auto names_of(Activation) {
  return words("none", "relu", "relu6", "hardswish", "sigmoid", "silu", "gelu");
}

// One spatial axis of a convolution. The defaults describe an axis that is not there.
struct Axis {
  int64_t in = 1;
  int64_t filter = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad_before = 0;
  int64_t pad_after = 0;
  int64_t output_pad = 0;

  // How many inputs the dilated filter spans.
  int64_t reach() const { return (filter - 1) * dilation + 1; }
  bool operator==(const Axis&) const = default;
};

struct Conv {
  bool transposed = false;
  int64_t n = 1;
  int64_t c = 1;
  int64_t k = 1;
  int64_t groups = 1;
  std::vector<Axis> axes;  // One to three, outermost first.
  Layout layout = Layout::nhwc;

  // Below 1 when the output is empty.
  int64_t out(const Axis& axis) const;
  int64_t in_pixels() const;
  int64_t out_pixels() const;
  int64_t taps() const;
  // The same operator with absent outer axes added, so that one loop nest serves every rank.
  Conv in_three_dimensions() const;
  bool operator==(const Conv&) const = default;
};

struct Gemm {
  int64_t m = 1;
  int64_t n = 1;
  int64_t k = 1;
  int64_t batch = 1;
  StorageA a = StorageA::mk;
  StorageB b = StorageB::kn;

  bool operator==(const Gemm&) const = default;
};

// A user's own kernel. Its text names it, and so gives all but the definition.
struct Custom {
  std::string name;
  Backend backend = Backend::cpu;
  std::string source;  // A digest of its definition, less the size.
  std::vector<int64_t> size;
  bool has_reference = true;
  std::shared_ptr<const custom::Definition> definition;

  bool operator==(const Custom& other) const {
    return name == other.name && backend == other.backend && source == other.source &&
           size == other.size && has_reference == other.has_reference;
  }
};

// Applied in this order.
struct Epilogue {
  bool bias = false;
  bool add = false;
  Activation activation = Activation::none;

  // Whether the activation takes whole numbers to whole numbers.
  bool keeps_integers() const { return activation <= Activation::relu6; }
  bool operator==(const Epilogue&) const = default;
};

struct Workload {
  std::variant<Conv, Gemm, Custom> shape;
  Weights weights = Weights::constant;
  DataType dtype = DataType::f32;
  Element out = Element::f32;
  Quant quant = Quant::none;
  Bits bits = Bits::count_xor;
  Epilogue epilogue;

  // Null for another operator.
  const Conv* conv() const { return std::get_if<Conv>(&shape); }
  const Gemm* gemm() const { return std::get_if<Gemm>(&shape); }
  const Custom* custom() const { return std::get_if<Custom>(&shape); }
  bool is_verified() const { return custom() == nullptr || custom()->has_reference; }
  // That it runs on, unless the user names a target.
  Backend usual_backend() const { return custom() != nullptr ? custom()->backend : Backend::cpu; }
  // Multiply-accumulates in one run of the textbook algorithm. 0 for a custom kernel.
  int64_t macs() const;
  // The most products that one output sums.
  int64_t reduction_length() const;
  // What a bias has one value for.
  int64_t out_channels() const { return conv() != nullptr ? conv()->k : gemm()->n; }
  bool has_zero_points() const { return quant == Quant::tensor || quant == Quant::channel; }
  // Whether a dot product of bytes or bits needs a term that depends on the weights alone.
  bool has_offsets() const {
    return has_zero_points() ||
           (dtype == DataType::b1 && (bits == Bits::count_xor || bits == Bits::bipolar));
  }
  bool has_scales() const { return has_zero_points() && out != Element::s32; }
  bool operator==(const Workload&) const = default;
};

// `count` is how often a model runs the workload. It is no part of the workload's identity.
struct CountedWorkload {
  Workload workload;
  int64_t count = 1;
};

Element input_element(DataType dtype);
Element weight_element(DataType dtype);
Element default_output(DataType dtype);
bool is_float(Element element);
bool is_eight_bit(Element element);

}  // namespace hone
