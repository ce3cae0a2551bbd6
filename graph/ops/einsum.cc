// Einsum, as matrix products of one pair of operands after another.
#include <algorithm>

#include "graph/ops/rules.h"

namespace hone::graph {
namespace {

// Each axis has a letter. Those of an ellipsis get characters below 'A', counted from its end.
struct Labelled {
  Term term;
  std::string labels;

  bool has(char label) const { return labels.find(label) != std::string::npos; }
  int64_t size(char label) const { return term->shape[labels.find(label)]; }
  Shape sizes(const std::string& some) const {
    Shape shape(some.size());
    std::ranges::transform(some, shape.begin(), [&](char label) { return size(label); });
    return shape;
  }
  Term in_order(const std::string& order) const {
    Shape axes(order.size());
    std::ranges::transform(order, axes.begin(),
                           [&](char label) { return static_cast<int64_t>(labels.find(label)); });
    return transpose(term, axes);
  }
};

std::string ellipsis_labels(int64_t count) {
  std::string labels;
  for (; count > 0; --count) labels += static_cast<char>(count);
  return labels;
}

std::string labels_of(std::string text, int64_t rank) {
  const size_t dots = text.find("...");
  if (dots != std::string::npos) text.erase(dots, 3);
  if (!std::ranges::all_of(text, [](unsigned char letter) { return std::isalpha(letter) != 0; }))
    reject("its equation has '{}'", printable(text));
  if (dots != std::string::npos) text.insert(dots, ellipsis_labels(rank - std::ssize(text)));
  return text;
}

// A label that an operand has twice takes the diagonal of those axes.
Labelled without_repeats(Labelled x) {
  for (size_t second = x.labels.size(); second-- > 0;) {
    const size_t first = x.labels.find(x.labels[second]);
    if (first == second) continue;
    const int64_t size = x.term->shape[first];
    if (x.term->shape[second] != size) reject("its equation does not fit its inputs");
    Shape order = counting(0, x.term->rank());
    std::rotate(order.begin() + static_cast<int64_t>(first) + 1,
                order.begin() + static_cast<int64_t>(second),
                order.begin() + static_cast<int64_t>(second) + 1);
    Shape shape = x.term->shape;
    shape.erase(shape.begin() + static_cast<int64_t>(second));
    shape[first] = size * size;
    x.term = slice(reshape(transpose(x.term, order), shape), first, 0, size, size + 1);
    x.labels.erase(second, 1);
  }
  return x;
}

// Sums over the axes whose labels are not among those that are `needed`.
Labelled summed(const Labelled& x, const std::string& needed) {
  Shape axes;
  std::string kept;
  for (int64_t axis = 0; axis < x.term->rank(); ++axis) {
    if (needed.find(x.labels[axis]) == std::string::npos)
      axes.push_back(axis);
    else
      kept += x.labels[axis];
  }
  return {reshape(reduce(Function::sum, x.term, axes), x.sizes(kept)), kept};
}

Labelled contracted(Labelled a, Labelled b, const std::string& needed) {
  a = summed(a, needed + b.labels);
  b = summed(b, needed + a.labels);
  std::string batch;
  std::string rows;
  std::string inner;
  std::string columns;
  for (const char label : a.labels)
    (!b.has(label) ? rows : needed.find(label) != std::string::npos ? batch : inner) += label;
  std::ranges::copy_if(b.labels, std::back_inserter(columns),
                       [&](char label) { return !a.has(label); });
  const Shape depth = common_shape(a.sizes(inner), b.sizes(inner));
  const auto matrices = [&](const Labelled& x, const std::string& down, const std::string& across) {
    Shape wide = x.sizes(batch + down + across);
    std::ranges::copy(
        depth, &down == &inner ? wide.begin() + std::ssize(batch) : wide.end() - std::ssize(inner));
    Shape shape = x.sizes(batch);
    shape.insert(shape.end(), {product(wide, batch.size(), batch.size() + down.size()),
                               product(wide, batch.size() + down.size())});
    return reshape(broadcast(x.in_order(batch + down + across), wide), shape);
  };
  const Term left = matrices(a, rows, inner);
  const Term right = matrices(b, inner, columns);
  Shape shape = common_shape(a.sizes(batch), b.sizes(batch));
  for (const Shape& more : {a.sizes(rows), b.sizes(columns)})
    shape.insert(shape.end(), more.begin(), more.end());
  return {reshape(inner.empty() ? left * right : matmul(left, right), shape),
          batch + rows + columns};
}

// Without an arrow, the result has the ellipsis, and then in order the letters that appear once.
std::string result_labels(const std::string& equation, std::string all) {
  std::ranges::sort(all);
  int64_t spanned = 0;
  for (const unsigned char label : all) spanned = label < 'A' ? label : spanned;
  if (const size_t arrow = equation.find("->"); arrow != std::string::npos) {
    const std::string text = equation.substr(arrow + 2);
    return labels_of(text, std::ssize(text) - 3 + spanned);
  }
  std::string labels = ellipsis_labels(spanned);
  std::ranges::copy_if(all, std::back_inserter(labels), [&](char label) {
    return label >= 'A' && std::ranges::count(all, label) == 1;
  });
  return labels;
}

Term einsum(const Site& site) {
  std::string equation = site.node.text("equation", "");
  std::erase(equation, ' ');
  const std::vector<std::string> texts = split(equation.substr(0, equation.find("->")), ',');
  if (texts.size() != site.inputs.size()) reject("its equation does not fit its inputs");
  std::vector<Labelled> operands;
  std::string all;
  for (size_t i = 0; i < texts.size(); ++i) {
    const std::string labels = labels_of(texts[i], site[i]->rank());
    if (std::ssize(labels) != site[i]->rank()) reject("its equation does not fit its inputs");
    operands.push_back(without_repeats({site[i], labels}));
    all += labels;
  }
  const std::string wanted = result_labels(equation, all);
  Labelled result = operands[0];
  for (size_t i = 1; i < operands.size(); ++i) {
    std::string needed = wanted;
    for (size_t later = i + 1; later < operands.size(); ++later) needed += operands[later].labels;
    result = contracted(result, operands[i], needed);
  }
  return summed(result, wanted).in_order(wanted);
}

}  // namespace

Rules einsum_rules() { return {{"Einsum", "equation", in_float32(einsum)}}; }

}  // namespace hone::graph
