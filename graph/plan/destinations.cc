#include "graph/plan/destinations.h"

#include <algorithm>

namespace hone::graph {
namespace {

constexpr int kLongestWay = 256;

bool reads_as_images(Term reader, Term term) {
  return reader->kind == Kind::kernel && reader->operand(Role::input) == term &&
         tensor_of(reader->workload, Role::input).layout;
}

}  // namespace

Destinations::Destinations(const Lowered& model, const Readers& readers, PlanBuilder& builder)
    : readers_(readers), builder_(builder) {
  for (size_t port = 0; port < model.results.size(); ++port)
    settled_.emplace(model.results[port]->place, builder.output(port));
}

std::optional<BufferView> Destinations::wish(Term term, const Shape& order, Way way) {
  if (settled_.contains(term->place)) return settled_.at(term->place);
  way.branches |= readers_.of(term).size() > 1;
  if (++way.length > kLongestWay) return std::nullopt;
  for (const Term reader : readers_.of(term)) {
    if (std::optional<BufferView> view = wish_of(reader, term, order, way)) return view;
  }
  return std::nullopt;
}

std::optional<BufferView> Destinations::wish_of(Term reader, Term term, const Shape& order,
                                                Way way) {
  if (reader->kind == Kind::concat && builder_.chooses("concat", "in_place")) {
    const size_t part = std::ranges::find(reader->operands, term) - reader->operands.begin();
    return part_of(reader, of_concat(reader, order, way.length), part);
  }
  if (reader->kind == Kind::reshape) return wish(reader, {}, way);
  if (reader->kind == Kind::transpose) {
    const Shape back = inverse_order(reader->numbers);
    way.transposes = true;
    std::optional<BufferView> view =
        wish(reader, order.empty() ? order : permuted(back, order), way);
    const std::optional<Walk> walk =
        view ? transposed(view->walk, reader->shape, back) : std::nullopt;
    return walk ? std::optional(BufferView{view->buffer, view->offset, *walk}) : std::nullopt;
  }
  if (reader->kind != Kind::kernel || reader->operand(Role::input) != term || !way.transposes ||
      way.branches)
    return std::nullopt;
  const Walk walk = reads_as_images(reader, term)
                        ? walk_in_order(term->shape, builder_.image_order(term->rank()))
                        : dense_walk(term->shape);
  return settled_[term->place] = builder_.allocate(term->type, walk);
}

BufferView Destinations::of_concat(Term concat, Shape order, int length) {
  if (std::ranges::any_of(readers_.of(concat),
                          [&](Term reader) { return reads_as_images(reader, concat); }))
    order = builder_.image_order(concat->rank());
  const std::optional<BufferView> wished = wish(concat, order, {length});
  if (order.empty()) order = counting(0, concat->rank());
  const bool has_axes = wished && strides_of(wished->walk, concat->shape);
  return settled_[concat->place] =
             has_axes ? *wished
                      : builder_.allocate(concat->type, walk_in_order(concat->shape, order));
}

BufferView part_of(Term concat, BufferView whole, size_t part) {
  const auto axis = static_cast<size_t>(concat->numbers[0]);
  const Shape strides = strides_of(whole.walk, concat->shape).value();
  for (size_t before = 0; before < part; ++before)
    whole.offset += concat->operands[before]->shape[axis] * strides[axis];
  whole.walk = walk_of(concat->operands[part]->shape, strides);
  return whole;
}

}  // namespace hone::graph
