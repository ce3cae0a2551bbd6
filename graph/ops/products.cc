// Convolutions and matrix products, each with nothing folded in. graph/layers/ finds the larger
// layers that they are the heart of.
#include <numbers>

#include "graph/ops/rules.h"
#include "graph/ops/windows.h"
#include "schema/ops/gemm.h"

namespace hone::graph {
namespace {

constexpr const char* kConvAttributes = "auto_pad dilations group kernel_shape pads strides";

// These are constant zero points that a kernel takes, or null.
struct ZeroPoints {
  Term input;
  Term weights;
};

std::optional<DataType> kernel_type(Term input, Term weights) {
  for (const DataType dtype : kDataTypes) {
    if (element_of(input->type) == dtype.input && element_of(weights->type) == dtype.weights)
      return dtype;
  }
  return std::nullopt;
}

Term product_kernel(Attributes attributes, Term x, Term w, ZeroPoints zeros, const Shape& shape) {
  const DataType dtype = kernel_type(x, w).value();
  Workload workload{std::move(attributes), w->is_constant ? Weights::constant : Weights::dynamic,
                    dtype, default_output(dtype)};
  std::map<Role, Term> operands = {{Role::input, x}, {Role::weights, w}};
  if (zeros.input) {
    workload.quant = zeros.weights->elements() > 1 ? Quant::channel : Quant::tensor;
    operands.insert({{Role::x_zero_point, zeros.input}, {Role::w_zero_point, zeros.weights}});
  }
  return kernel(workload, operands, shape);
}

Term convolve(const Site& site, Term x, Term w, ZeroPoints zeros) {
  const Conv conv = convolution_of(site.node);
  Shape shape = {conv.n, conv.k};
  for (const Axis& axis : conv.axes) shape.push_back(conv.out(axis));
  if (!plausible(shape) || product(shape, 2) == 0)
    reject("its output for an input of {} is empty or too large", shape_text(x->shape));
  if (kernel_type(x, w)) return product_kernel(conv, x, w, zeros, shape);
  return site.terms.opaque(x->type, shape,
                           fmt::format("Hone has no kernels for an input of {} with weights of {}",
                                       type_text(x->type), type_text(w->type)));
}

Shape batch_of(Term x) { return {x->shape.begin(), x->shape.end() - 2}; }

Shape with_matrix(Shape batch, int64_t rows, int64_t columns) {
  batch.insert(batch.end(), {rows, columns});
  return batch;
}

// Both have two axes or more. With one B for all, A's matrices are just more rows.
Term multiply_matrices(Term a, Term b, ZeroPoints zeros) {
  Gemm gemm{.m = a->shape[a->rank() - 2], .n = b->shape.back(), .k = a->shape.back()};
  if (b->shape[b->rank() - 2] != gemm.k)
    reject("its inputs of {} and {} do not fit", shape_text(a->shape), shape_text(b->shape));
  const Shape batch = common_shape(batch_of(a), batch_of(b));
  const Shape shape = with_matrix(batch, gemm.m, gemm.n);
  if (!kernel_type(a, b) || gemm.k == 0) {
    Shape columns = a->shape;
    columns.push_back(1);
    Shape rows = b->shape;
    rows.insert(rows.end() - 2, 1);
    return reshape(reduce(Function::sum, reshape(a, columns) * reshape(b, rows), {-2}), shape);
  }
  a = broadcast(a, with_matrix(batch, gemm.m, gemm.k));
  if (product(batch_of(b)) == 1) {
    gemm.m *= product(batch);
  } else {
    gemm.batch = product(batch);
    b = broadcast(b, with_matrix(batch, gemm.k, gemm.n));
  }
  return product_kernel(gemm, a, b, zeros, shape);
}

// As in NumPy, a vector is a matrix for the product's sake alone.
Term as_matrices(Term a, Term b, const std::function<Term(Term, Term)>& multiply) {
  if (a->rank() == 0 || b->rank() == 0) reject("it multiplies a scalar");
  const Term result = multiply(a->rank() == 1 ? reshape(a, {1, a->shape[0]}) : a,
                               b->rank() == 1 ? reshape(b, {b->shape[0], 1}) : b);
  Shape shape = result->shape;
  if (a->rank() == 1) shape.erase(shape.end() - 2);
  if (b->rank() == 1) shape.pop_back();
  return reshape(result, shape);
}

// No kernel takes signed inputs with unsigned weights.
Term made_unsigned(Term x) { return cast(cast(x, Type::s32) + 128, Type::u8); }

// The zero points have shapes that repeat to the result's. Those that a kernel cannot take are
// multiplied out: (x - p)(w - q) = xw - p (1 w) - q (x 1) + p q (1 1).
Term integer_product(Term x, Term x_zero, Term w, Term w_zero, bool zeros_fit,
                     const std::function<Term(Term, Term, ZeroPoints)>& multiply) {
  for (const Term factor : {x, w}) {
    if (factor->type != Type::s8 && factor->type != Type::u8)
      reject("it does not take {}", type_text(factor->type));
  }
  if (!x_zero) x_zero = like(x, 0);
  if (!w_zero) w_zero = like(w, 0);
  if (x->type == Type::s8 && w->type == Type::u8) {
    x = made_unsigned(x);
    x_zero = made_unsigned(x_zero);
  }
  const bool takes_own = x_zero->is_constant && x_zero->elements() == 1;
  const bool takes_weights = w_zero->is_constant && zeros_fit;
  const Term own = takes_own ? x_zero : like(x, 0);
  const Term weights = takes_weights ? w_zero : like(w, 0);
  const auto ones = [](Term factor) { return broadcast(like(factor, 1), factor->shape); };
  const auto by_weights = [&](Term factor, Term zero) {
    const Term sums = multiply(factor, w, {zero, weights});
    return takes_weights
               ? sums
               : sums - cast(w_zero, Type::s32) * multiply(factor, ones(w), {zero, weights});
  };
  const Term sums = by_weights(x, own);
  return takes_own ? sums : sums - cast(x_zero, Type::s32) * by_weights(ones(x), own);
}

Term convolution(const Site& site) {
  const Term sums = convolve(site, site[0], site[1], {});
  return site.has(2) ? sums + broadcast(along_axis(site[2], 1, sums->rank()), sums->shape) : sums;
}

Term general_product(const Site& site) {
  const auto factor = [&](size_t index, const char* key) {
    if (site[index]->rank() != 2) reject("its inputs are not matrices");
    return site.node.integer(key, 0) != 0 ? transpose(site[index], {1, 0}) : site[index];
  };
  const auto times = [&](Term x, const char* key) {
    return site.node.real(key, 1) == 1 ? x : x * site.node.real(key, 1);
  };
  const Term sums = times(matmul(factor(0, "transA"), factor(1, "transB")), "alpha");
  if (!site.has(2) || site.node.real("beta", 1) == 0) return sums;
  return sums + broadcast(times(site[2], "beta"), sums->shape);
}

Term optional_input(const Site& site, size_t index) {
  return site.has(index) ? site[index] : Term();
}

// Each frame is multiplied by a matrix of the transform's sines and cosines.
Term short_time_fourier(const Site& site) {
  const Term signal =
      site[0]->rank() == 2 ? reshape(site[0], {site[0]->shape[0], site[0]->shape[1], 1}) : site[0];
  const int64_t step = moderate_integer(site.number("frame_step", 1));
  const int64_t length = site.has(3)   ? moderate_integer(site.number("frame_length", 3))
                         : site.has(2) ? site[2]->elements()
                                       : signal->shape.at(1);
  const int64_t parts = signal->shape.at(2);
  if (signal->rank() != 3 || parts < 1 || parts > 2 || step < 1 || length < 1 ||
      length > signal->shape[1])
    reject("its frames do not fit its signal");
  const int64_t frames = (signal->shape[1] - length) / step + 1;
  const int64_t bins = site.node.integer("onesided", 1) != 0 ? length / 2 + 1 : length;
  Term framed = pick(signal, 1, product({frames, length}),
                     [=](int64_t i) { return i / length * step + i % length; });
  framed = reshape(framed, {signal->shape[0], frames, length, parts});
  if (site.has(2)) framed = framed * reshape(site[2], {length, 1});
  const Term angles =
      site.terms.ramp(Type::f64, 4, 0, length) * site.terms.ramp(Type::f64, 4, 2, bins) *
          (2 * std::numbers::pi / static_cast<double>(length)) +
      (site.terms.ramp(Type::f64, 4, 3, 2) - site.terms.ramp(Type::f64, 4, 1, parts)) *
          (std::numbers::pi / 2);
  const Term basis =
      reshape(cast(apply(Function::cos, angles), signal->type), {length * parts, bins * 2});
  return reshape(matmul(reshape(framed, {signal->shape[0], frames, length * parts}), basis),
                 {signal->shape[0], frames, bins, 2});
}

}  // namespace

Term matmul(Term a, Term b) {
  if (a->type != b->type) reject("it has {} beside {}", type_text(a->type), type_text(b->type));
  if (a->type == Type::s8 || a->type == Type::u8)
    return cast(integer_matmul(a, {}, b, {}), a->type);
  return as_matrices(a, b, [](Term x, Term w) { return multiply_matrices(x, w, {}); });
}

Term integer_matmul(Term a, Term a_zero, Term b, Term b_zero) {
  if (a_zero && a_zero->rank() == 1) a_zero = reshape(a_zero, {a_zero->elements(), 1});
  const bool fits = !b_zero || b_zero->elements() == 1 ||
                    (b_zero->rank() == 1 && b_zero->shape[0] == b->shape.at(b->rank() - 1));
  return as_matrices(a, b, [&](Term x, Term w) {
    return integer_product(x, a_zero, w, b_zero, fits, multiply_matrices);
  });
}

Term integer_convolution(const Site& site, Term x, Term x_zero, Term w, Term w_zero) {
  if (x_zero) x_zero = reshape(x_zero, {});
  if (w_zero) w_zero = along_axis(w_zero, 1, x->rank());
  return integer_product(x, x_zero, w, w_zero, true,
                         [&](Term input, Term weights, ZeroPoints zeros) {
                           return convolve(site, input, weights, zeros);
                         });
}

Rules product_rules() {
  const std::string usual = kConvAttributes;
  return {{"Conv", usual, convolution},
          {"ConvTranspose", usual + " output_padding output_shape", convolution},
          {"ConvInteger", usual,
           [](const Site& s) {
             return integer_convolution(s, s[0], optional_input(s, 2), s[1], optional_input(s, 3));
           }},
          {"MatMul", "", [](const Site& s) { return matmul(s[0], s[1]); }},
          {"MatMulInteger", "",
           [](const Site& s) {
             return integer_matmul(s[0], optional_input(s, 2), s[1], optional_input(s, 3));
           }},
          {"Gemm", "alpha beta transA transB", in_float32(general_product)},
          {"STFT", "onesided", in_float32(short_time_fourier)}};
}

}  // namespace hone::graph
