// A Workload is an operator with its sizes, types, layouts and epilogue: all that decides which
// kernel is right for it, and nothing about the device. See docs/workloads.md.
#pragma once

#include <any>
#include <cstdint>
#include <map>
#include <memory>
#include <vector>

#include "schema/target.h"

namespace hone {

class Operator;
namespace custom {
struct Definition;
}

enum class Layout { nhwc, nchw };
enum class Weights { constant, dynamic };
enum class Element { f32, f16, bf16, s32, s8, u8, b1, s64, boolean };
enum class Quant { none, tensor, channel, minmax };
enum class Bits { count_xor, count_and, bipolar, mixed };
enum class Activation { none, relu, relu6, hardswish, sigmoid, silu, gelu };

constexpr auto names_of(Layout) { return words("nhwc", "nchw"); }
constexpr auto names_of(Weights) { return words("const", "dynamic"); }
constexpr auto names_of(Element) {
  return words("f32", "f16", "bf16", "s32", "s8", "u8", "b1", "s64", "bool");
}
constexpr auto names_of(Quant) { return words("none", "tensor", "channel", "minmax"); }
constexpr auto names_of(Bits) { return words("xor", "and", "bipolar", "mixed"); }
constexpr auto names_of(Activation) {
  return words("none", "relu", "relu6", "hardswish", "sigmoid", "silu", "gelu");
}

// The types of a workload's input and of its weights. Each operator says which pairs it takes. One
// without weights repeats its input's type.
struct DataType {
  Element input = Element::f32;
  Element weights = Element::f32;
  bool is_tf32 = false;  // Both are rounded to ten bits of mantissa before they are multiplied.
  bool has_half_sums = false;  // Runs of up to kHalfChain products may be added up in f16.

  auto operator<=>(const DataType&) const = default;

  static const DataType f32, f16, bf16, s8s8, u8s8, u8u8, b1, tf32, f16acc16;
};
inline constexpr DataType DataType::f32{Element::f32, Element::f32};
inline constexpr DataType DataType::f16{Element::f16, Element::f16};
inline constexpr DataType DataType::bf16{Element::bf16, Element::bf16};
inline constexpr DataType DataType::s8s8{Element::s8, Element::s8};
inline constexpr DataType DataType::u8s8{Element::u8, Element::s8};
inline constexpr DataType DataType::u8u8{Element::u8, Element::u8};
inline constexpr DataType DataType::b1{Element::b1, Element::b1};
inline constexpr DataType DataType::tf32{Element::f32, Element::f32, true};
inline constexpr DataType DataType::f16acc16{Element::f16, Element::f16, false, true};
constexpr int64_t kHalfChain = 64;

// These are the pairs that have a name, in the order of the protos' DataType.
inline constexpr std::array kDataTypes = {DataType::f32,  DataType::f16,  DataType::bf16,
                                          DataType::s8s8, DataType::u8s8, DataType::u8u8,
                                          DataType::b1,   DataType::tf32, DataType::f16acc16};
std::string name(DataType dtype);
// `key` says in the error what the word was given for.
DataType parse_dtype(std::string_view key, std::string_view word);

// The sizes and layouts that only one operator understands, such as a Conv. Their type compares
// with == and has `static const Operator& op()`. Code that does not include its header cannot ask
// for it, and so has to go through the Operator.
class Attributes {
 public:
  Attributes() = default;
  template <class T, class = decltype(T::op())>
  Attributes(T value)  // NOLINT(google-explicit-constructor): a Conv is a kind of Attributes.
      : value_(std::move(value)),
        op_(&T::op()),
        equal_([](const Attributes& a, const Attributes& b) { return *a.as<T>() == *b.as<T>(); }) {}

  // Throws if it is empty.
  const Operator& op() const;
  // These give null for another operator's.
  template <class T>
  const T* as() const {
    return op_ == &T::op() ? std::any_cast<T>(&value_) : nullptr;
  }
  template <class T>
  T* as() {
    return op_ == &T::op() ? std::any_cast<T>(&value_) : nullptr;
  }

  bool operator==(const Attributes& other) const {
    return op_ == other.op_ && (op_ == nullptr || equal_(*this, other));
  }

 private:
  std::any value_;
  const Operator* op_ = nullptr;
  bool (*equal_)(const Attributes&, const Attributes&) = nullptr;
};

// The attributes of a user's own kernel. Its text names it, and so gives all but the definition.
struct Custom {
  static const Operator& op();

  std::string name;
  BackendId backend = kHostBackend;
  std::string source;  // This is a digest of its definition, less the size.
  std::vector<int64_t> size;
  bool has_reference = true;
  std::shared_ptr<const custom::Definition> definition;

  bool operator==(const Custom& other) const {
    return name == other.name && backend == other.backend && source == other.source &&
           size == other.size && has_reference == other.has_reference;
  }
};

// The steps are applied in this order.
struct Epilogue {
  bool bias = false;
  bool add = false;
  Activation activation = Activation::none;

  // Tells whether the activation takes whole numbers to whole numbers.
  bool keeps_integers() const { return activation <= Activation::relu6; }
  bool operator==(const Epilogue&) const = default;
};

// An operator leaves those members at their defaults for which it has no key.
struct Workload {
  Attributes attributes;
  Weights weights = Weights::constant;
  DataType dtype;
  Element out = Element::f32;
  Quant quant = Quant::none;
  Bits bits = Bits::count_xor;
  Epilogue epilogue;
  // These sizes are chosen at each call, from this value up to the one that the attributes have.
  // See schema/ranges.h.
  std::map<std::string, int64_t> least;

  bool has_ranges() const { return !least.empty(); }
  const Operator& op() const { return attributes.op(); }
  // Gives the attributes if they are of this type, and else null.
  template <class T>
  const T* as() const {
    return attributes.as<T>();
  }
  // Throws where as() gives null.
  template <class T>
  const T& get() const {
    if (as<T>() == nullptr) fail("the workload has another operator than this code is for");
    return *as<T>();
  }

  // A custom kernel brings its own code, which is why shared code has to know it from the others.
  const Custom* custom() const { return as<Custom>(); }
  bool is_verified() const { return custom() == nullptr || custom()->has_reference; }
  // It runs on this back end, unless the user names a target.
  BackendId usual_backend() const { return custom() != nullptr ? custom()->backend : kHostBackend; }

  // Counts the multiply-accumulates of the textbook algorithm, if the operator multiplies. With
  // ranges it is the mean over the sizes that are timed.
  int64_t macs() const;

  bool has_zero_points() const { return quant == Quant::tensor || quant == Quant::channel; }
  // Tells whether a dot product of bytes or bits needs a term that depends on the weights alone.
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

Element default_output(DataType dtype);
bool is_float(Element element);
bool is_eight_bit(Element element);

}  // namespace hone
