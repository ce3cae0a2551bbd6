#include "client/libhone/growing_ranges.h"

#include <algorithm>
#include <bit>

#include "graph/plan/plan.h"

namespace hone {
namespace {

struct OpenSize {
  std::string name;
  int64_t value = 0;
  bool is_batch = false;
};

// A name that is a sum follows from its terms.
std::optional<std::vector<OpenSize>> open_sizes(const std::vector<StatedPort>& inputs,
                                                const std::vector<Shape>& shapes) {
  std::vector<OpenSize> open;
  for (size_t i = 0; i < inputs.size(); ++i) {
    for (size_t axis = 0; axis < inputs[i].shape.size(); ++axis) {
      const OpenSize own = {inputs[i].symbols[axis], shapes[i][axis], axis == 0};
      if (inputs[i].shape[axis] >= 0 || own.name.find('+') != std::string::npos) continue;
      const auto same = std::ranges::find(open, own.name, &OpenSize::name);
      if (own.name.empty() || (same != open.end() && same->value != own.value)) return std::nullopt;
      if (same == open.end()) open.push_back(own);
    }
  }
  return open;
}

// Every new range costs a compile, and a long one a slow check, so they grow by a few large steps.
int64_t generous_end(const OpenSize& size) {
  constexpr int64_t kLastLargeStep = 2048;
  int64_t end = size.is_batch ? 8 : 128;
  while (end < size.value) end *= end < kLastLargeStep ? 4 : 2;
  return end;
}

// A model may have a table of positions that ends sooner, or filters that need a longer input.
enum class Width { generous, short_end, late_start };

InputSizes with_width(const std::vector<OpenSize>& open, const InputSizes& known, Width width) {
  InputSizes sizes;
  std::map<int64_t, std::string> ranged;
  for (const OpenSize& size : open) {
    const auto& [name, value, is_batch] = size;
    const auto given = std::ranges::find(known.ranges, name, &SizeRange::name);
    if (given != known.ranges.end() && given->least <= value && value <= given->most) {
      sizes.ranges.push_back(*given);
      ranged.emplace(value, name);
    } else if (value == 1 || (known.sizes.contains(name) && known.sizes.at(name) == value)) {
      sizes.sizes[name] = value;
    } else if (!ranged.emplace(value, name).second) {
      sizes.sums[name] = ranged.at(value) + "+0";
    } else {
      sizes.ranges.push_back(
          {name, width == Width::late_start ? std::max<int64_t>(1, value / 2) : 1,
           width == Width::generous
               ? generous_end(size)
               : static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(value)))});
    }
  }
  return sizes;
}

}  // namespace

std::vector<InputSizes> sizes_to_try(const std::vector<StatedPort>& inputs,
                                     const std::vector<Shape>& shapes, const InputSizes& known) {
  const std::optional<std::vector<OpenSize>> open = open_sizes(inputs, shapes);
  if (!open) return {};
  std::vector<InputSizes> choices;
  for (const Width width : {Width::generous, Width::short_end, Width::late_start}) {
    InputSizes own = with_width(*open, known, width);
    if (std::ranges::count(choices, own) == 0) choices.push_back(std::move(own));
  }
  return choices;
}

std::optional<SizedModel> first_that_plans(const FileBytes& bytes, const Path& file,
                                           const std::vector<InputSizes>& choices) {
  for (const InputSizes& sizes : choices) {
    try {
      SizedModel sized = {sizes, graph::lower(sizes.ranges, onnx_reader(bytes, file, sizes))};
      graph::make_plan(sized.model);
      return sized;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::bad_input) throw;
    }
  }
  return std::nullopt;
}

std::vector<std::string> dim_texts(const InputSizes& sizes) {
  std::vector<std::string> texts;
  texts.reserve(sizes.ranges.size() + sizes.sizes.size() + sizes.sums.size());
  for (const auto& [name, least, most] : sizes.ranges)
    texts.push_back(fmt::format("{}={}:{}", name, least, most));
  for (const auto& [name, size] : sizes.sizes) texts.push_back(fmt::format("{}={}", name, size));
  for (const auto& [name, sum] : sizes.sums) texts.push_back(fmt::format("{}={}", name, sum));
  return texts;
}

}  // namespace hone
