// Quantising and dequantising, and the operators that do both round another.
#include <algorithm>
#include <cfloat>

#include "graph/evaluate.h"
#include "graph/ops/rules.h"
#include "graph/ops/windows.h"

namespace hone::graph {
namespace {

// Quantising is moved ahead of at most so many operations that only move or choose values.
constexpr int kMostMoves = 8;

// This is a scale and a zero point, which repeat to the shape of what they are for.
struct Scaling {
  Term scale;
  Term zero_point;  // It may be null.
  // These are set if each is one constant, and the scale is so moderate that quantising undoes
  // dequantising.
  std::optional<std::pair<double, double>> numbers;
};

Scaling scaling_at(const Site& site, size_t index) {
  Scaling scaling{site[index], site.has(index + 1) ? site[index + 1] : Term()};
  if (scaling.scale->elements() != 1) return scaling;
  scaling.scale = reshape(scaling.scale, {});
  if (scaling.zero_point) scaling.zero_point = reshape(scaling.zero_point, {});
  const double scale = site.node.shaped(index).scalar().value_or(0);
  const std::optional<double> zero =
      site.has(index + 1) ? site.node.shaped(index + 1).scalar() : 0.0;
  if (zero && scale >= FLT_MIN && scale <= FLT_MAX / 512 && scaling.scale->type == Type::f32)
    scaling.numbers = {scale, *zero};
  return scaling;
}

// QuantizeLinear and DequantizeLinear may have a scale for each place or block along an axis.
Scaling scaling_of_node(const Site& site) {
  Scaling scaling = scaling_at(site, 1);
  const Term x = site[0];
  if (scaling.scale->rank() == 0) return scaling;
  const size_t axis = site.axis("axis", 1);
  const int64_t block = site.node.integer("block_size", 0);
  for (Term* list : {&scaling.scale, &scaling.zero_point}) {
    if (!*list) continue;
    *list = block > 0 ? pick(*list, axis, x->shape[axis], [block](int64_t i) { return i / block; })
                      : along_axis(*list, axis, x->rank());
    *list = broadcast(*list, x->shape);
  }
  return scaling;
}

Term dequantised(Term x, const Scaling& scaling, Type type = Type::f32) {
  const auto as_real = [](Term whole) { return cast(whole, Type::f32); };
  const bool shifts = scaling.zero_point && !(scaling.numbers && scaling.numbers->second == 0);
  const Term steps = !shifts                ? as_real(x)
                     : x->type == Type::s32 ? as_real(x - scaling.zero_point)
                                            : as_real(x) - as_real(scaling.zero_point);
  const Term result = cast(steps * as_real(scaling.scale), type);
  if (!scaling.numbers || type != Type::f32 || result->kind != Kind::apply ||
      (x->type != Type::s8 && x->type != Type::u8))
    return result;
  Operation marked = x->terms->all()[result->place];
  marked.dequantised = {x, scaling.numbers->first, scaling.numbers->second};
  return x->terms->add(std::move(marked));
}

// Rounding keeps the order of values, so a pool of maxima is among these.
bool only_moves_values(Term x) {
  if (x->kind == Kind::kernel) return !x->workload.op().multiplies();
  return x->kind == Kind::concat || (x->kind >= Kind::reshape && x->kind <= Kind::broadcast) ||
         (x->kind == Kind::gather && x->operands.size() == 2);
}

std::span<const Term> moved_operands(Term x) {
  return std::span(x->operands).first(x->kind == Kind::concat ? x->operands.size() : 1);
}

bool comes_from_bytes(Term x, int moves) {
  if (x->dequantised) return true;
  return moves > 0 && only_moves_values(x) &&
         std::ranges::all_of(moved_operands(x),
                             [&](Term each) { return comes_from_bytes(each, moves - 1); });
}

Term rounded_steps(Term steps, Term zero_point, Type type) {
  const Term whole = apply(Function::round, steps);
  const Term shifted = zero_point ? whole + cast(zero_point, whole->type) : whole;
  if (type == Type::u16 || type == Type::s16)
    return cast(
        type == Type::u16 ? clamp(shifted, 0, UINT16_MAX) : clamp(shifted, INT16_MIN, INT16_MAX),
        type);
  return cast(shifted, type);
}

// Values that were only moved since they were dequantised are moved as bytes.
Term quantised(Term x, const Scaling& scaling, Type type) {
  const bool is_bytes = type == Type::s8 || type == Type::u8;
  if (const std::optional<Dequantised>& own = x->dequantised;
      own && own->source->type == type && scaling.numbers == std::pair(own->scale, own->zero_point))
    return own->source;
  if (!scaling.numbers || !is_bytes || x->dequantised || !comes_from_bytes(x, kMostMoves)) {
    const Term real = is_real(x->type) ? x : cast(x, scaling.scale->type);
    return rounded_steps(widened(real / cast(scaling.scale, real->type)), scaling.zero_point, type);
  }
  Operation moved = x->terms->all()[x->place];
  moved.type = type;
  for (size_t i = 0; i < moved_operands(x).size(); ++i)
    moved.operands[i] = quantised(x->operands[i], scaling, type);
  if (moved.kind == Kind::kernel) {
    moved.workload.out = element_of(type).value();
    moved.workload.dtype = {moved.workload.out, moved.workload.out};
  }
  return x->terms->add(std::move(moved));
}

Type stated_type(const Site& site, Type usual) {
  const int64_t number = site.node.integer("output_dtype", 0);
  return number != 0 ? type_numbered(number) : usual;
}

Term quantise_node(const Site& site) {
  const Type type = site.has(2) ? site[2]->type : stated_type(site, Type::u8);
  if (site.node.integer("precision", 0) != 0 &&
      type_numbered(site.node.integer("precision", 0)) != site[0]->type)
    return site.terms.opaque(type, site[0]->shape, "Hone divides in the type of its input alone");
  return quantised(site[0], scaling_of_node(site), type);
}

Term dequantise_node(const Site& site) {
  return dequantised(site[0], scaling_of_node(site), stated_type(site, site[1]->type));
}

// A tensor of zeros gets a scale of 1.
Outputs quantise_dynamically(const Site& site) {
  const Term x = site[0];
  const Shape axes = counting(0, x->rank());
  const Term least = apply(Function::min, reduce(Function::smallest, x, axes), 0);
  const Term width = apply(Function::max, reduce(Function::largest, x, axes), 0) - least;
  const Term scale = where(apply(Function::eq, width, 0), like(x, 1), width / 255);
  const Term zero_point = rounded_steps(-least / scale, {}, Type::u8);
  return std::vector{rounded_steps(x / scale, zero_point, Type::u8), reshape(scale, {}),
                     reshape(zero_point, {})};
}

Term zero_point_at(const Site& site, size_t index) {
  return site.has(index) ? site[index] : Term();
}

// The scales repeat to the shape of the sums.
Term requantised(const Site& site, Term sums, Term x_scale, Term w_scale, size_t y_scale) {
  const Term factor = widened(x_scale) * widened(w_scale) / widened(reshape(site[y_scale], {}));
  return rounded_steps(cast(sums, Type::f32) * factor, reshape(site[y_scale + 1], {}),
                       site[y_scale + 1]->type);
}

// A bias may lie at the very end of int32, and the total must not wrap.
Term with_bias(Term sums, Term bias) { return cast(sums, Type::s64) + cast(bias, Type::s64); }

Term linear_convolution(const Site& site) {
  Term sums =
      integer_convolution(site, site[0], zero_point_at(site, 2), site[3], zero_point_at(site, 5));
  if (site.has(8)) sums = with_bias(sums, along_axis(site[8], 1, sums->rank()));
  return requantised(site, sums, reshape(site[1], {}), along_axis(site[4], 1, sums->rank()), 6);
}

Term linear_matmul(const Site& site) {
  const Term sums =
      integer_matmul(site[0], zero_point_at(site, 2), site[3], zero_point_at(site, 5));
  const Term rows = site[1]->rank() == 1 && sums->rank() > 1
                        ? reshape(site[1], {site[1]->elements(), 1})
                        : site[1];
  return reshape(requantised(site, sums, rows, site[4], 6), sums->shape);
}

Term linear_gemm(const Site& site) {
  const auto factor = [&](size_t index, const char* key) {
    return site.node.integer(key, 0) != 0 ? transpose(site[index], {1, 0}) : site[index];
  };
  Term sums = integer_matmul(factor(0, "transA"), zero_point_at(site, 2), factor(3, "transB"),
                             zero_point_at(site, 5));
  if (site.has(6)) sums = with_bias(sums, site[6]);
  const Term x_scale = reshape(site[1], {}) * site.node.real("alpha", 1);
  return site.has(7) ? requantised(site, sums, x_scale, site[4], 7)
                     : cast(sums, Type::f32) * (x_scale * site[4]);
}

// ONNX Runtime's quantiser writes these. Each input comes with its scale and its zero point, and
// those of the output follow.
Rule linear_rule(const std::string& op, size_t inputs, const std::string& attributes = "") {
  return {"com.microsoft.QLinear" + op, attributes, [op, inputs](const Site& site) {
            std::vector<Term> reals(inputs);
            for (size_t i = 0; i < inputs; ++i)
              reals[i] = dequantised(site[3 * i], scaling_at(site, 3 * i + 1));
            Shape order = counting(0, reals[0]->rank());
            if (site.node.integer("channels_last", 0) != 0 && order.size() > 2)
              std::rotate(order.begin() + 1, order.end() - 1, order.end());
            reals[0] = transpose(reals[0], order);
            const int opset = site.node.integer("opset", 13) < 13 ? 11 : 13;
            const Term result = expand_as(op, site, reals, opset);
            return quantised(
                std::ranges::is_sorted(order) ? result : transpose(result, inverse_order(order)),
                scaling_at(site, 3 * inputs), site[0]->type);
          }};
}

Term linear_concat(const Site& site) {
  std::vector<Term> reals;
  for (size_t i = 2; i < site.inputs.size(); i += 3)
    reals.push_back(dequantised(site[i], scaling_at(site, i + 1)));
  return quantised(expand_as("Concat", site, reals, 13), scaling_at(site, 0), site[2]->type);
}

}  // namespace

Rules quantisation_rules() {
  const std::string window = "auto_pad dilations kernel_shape pads strides ";
  Rules rules = {
      {"QLinearConv", window + "group", linear_convolution},
      {"QLinearMatMul", "", linear_matmul},
      {"DynamicQuantizeLinear", "", quantise_dynamically},
      {"com.microsoft.QGemm", "alpha transA transB", linear_gemm},
      {"com.microsoft.QLinearConcat", "axis", linear_concat},
      linear_rule("Add", 2),
      linear_rule("Mul", 2),
      linear_rule("Sigmoid", 1),
      linear_rule("LeakyRelu", 1, "alpha"),
      linear_rule("Softmax", 1, "axis opset"),
      linear_rule("GlobalAveragePool", 1, "channels_last"),
      linear_rule("AveragePool", 1, window + "ceil_mode channels_last count_include_pad")};
  for (const std::string domain : {"", "com.microsoft."}) {
    rules.push_back({domain + "QuantizeLinear", "axis block_size output_dtype precision saturate",
                     quantise_node});
    rules.push_back({domain + "DequantizeLinear", "axis block_size output_dtype", dequantise_node});
  }
  return rules;
}

}  // namespace hone::graph
