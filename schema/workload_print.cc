#include <algorithm>

#include "schema/tensor.h"
#include "schema/workload_text.h"

namespace hone {
namespace {

// Adds a key unless it has its default value.
void add(std::string& text, std::string_view key, const std::string& value,
         std::string_view default_value = "") {
  if (value != default_value) text.append(" ").append(key).append("=").append(value);
}

void add(std::string& text, std::string_view key, int64_t value,
         std::string_view default_value = "") {
  add(text, key, std::to_string(value), default_value);
}

template <NamedEnum E>
void add(std::string& text, std::string_view key, E value, E default_value = E{}) {
  add(text, key, name(value), name(default_value));
}

std::vector<std::string> each_axis(const Conv& conv, int64_t Axis::*member) {
  std::vector<std::string> pieces;
  for (const Axis& axis : conv.axes) pieces.push_back(std::to_string(axis.*member));
  return pieces;
}

std::string shortest(const std::vector<std::string>& pieces) {
  const bool uniform = std::equal(pieces.begin() + 1, pieces.end(), pieces.begin());
  return uniform ? pieces[0] : join(pieces, "x");
}

std::string pad_text(const Conv& conv) {
  std::vector<std::string> pieces = each_axis(conv, &Axis::pad_before);
  const std::vector<std::string> after = each_axis(conv, &Axis::pad_after);
  if (pieces == after) return shortest(pieces);
  for (size_t i = 0; i < pieces.size(); ++i) pieces[i] += ":" + after[i];
  return join(pieces, "x");
}

std::string shape_words(const Conv& conv) {
  std::string text = conv.transposed ? "deconv" : "conv";
  add(text, "n", conv.n, "1");
  add(text, "c", conv.c);
  add(text, "k", conv.k);
  add(text, "in", join(each_axis(conv, &Axis::in), "x"));
  add(text, "filter", join(each_axis(conv, &Axis::filter), "x"));
  add(text, "stride", shortest(each_axis(conv, &Axis::stride)), "1");
  add(text, "dilation", shortest(each_axis(conv, &Axis::dilation)), "1");
  add(text, "pad", pad_text(conv), "0");
  add(text, "output_pad", shortest(each_axis(conv, &Axis::output_pad)), "0");
  add(text, "groups", conv.groups, "1");
  add(text, "layout", conv.layout);
  return text;
}

std::string shape_words(const Gemm& gemm) {
  std::string text = "gemm";
  add(text, "m", gemm.m);
  add(text, "n", gemm.n);
  add(text, "k", gemm.k);
  add(text, "batch", gemm.batch, "1");
  add(text, "a", gemm.a);
  add(text, "b", gemm.b);
  return text;
}

std::string shape_words(const Custom& kernel) {
  std::string text = "kernel";
  add(text, "name", kernel.name);
  add(text, "language", std::string(kLanguages.at(static_cast<size_t>(kernel.backend))));
  add(text, "source", kernel.source);
  add(text, "size", kernel.size.empty() ? "" : shape_text(kernel.size));
  add(text, "reference", kernel.has_reference ? "" : "none");
  return text;
}

std::string epilogue_text(const Epilogue& epilogue) {
  std::vector<std::string> steps;
  if (epilogue.bias) steps.emplace_back("bias");
  if (epilogue.add) steps.emplace_back("add");
  if (epilogue.activation != Activation::none) steps.push_back(name(epilogue.activation));
  return join(steps, "+");
}

}  // namespace

std::string to_text(const Workload& workload) {
  std::string text = std::visit([](const auto& op) { return shape_words(op); }, workload.shape);
  add(text, "weights", workload.weights);
  add(text, "dtype", workload.dtype);
  add(text, "out", workload.out, default_output(workload.dtype));
  add(text, "quant", workload.quant);
  add(text, "bits", workload.bits);
  add(text, "epilogue", epilogue_text(workload.epilogue));
  return text;
}

}  // namespace hone
