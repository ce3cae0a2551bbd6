#include "client/commands/options.h"

#include <algorithm>

#include "schema/workload_rules.h"

namespace hone {
namespace {

std::pair<std::string, Shape> named_sizes(const std::string& text, const char* flag,
                                          const char* example) {
  const size_t equals = text.rfind('=');
  Shape sizes;
  for (const std::string& piece : split(to_lower(text.substr(equals + 1)), 'x')) {
    const int64_t size = sizes.emplace_back(parse_integer(trim(piece)).value_or(0));
    if (equals == std::string::npos || size < 1 || size > kMaxSize)
      reject("{} {} is not of the form {}", flag, printable(text), example);
  }
  return {text.substr(0, equals), sizes};
}

template <class Value>
void set_once(std::map<std::string, Value>& values, const std::string& name, const Value& value,
              const char* flag) {
  if (values.emplace(name, value).first->second != value)
    reject("{} gives {} two different values", flag, printable(name));
}

}  // namespace

void add_size(const std::string& text, ModelOptions& options) {
  const auto [name, sizes] = named_sizes(text, "--dim", "height=224");
  if (sizes.size() != 1)
    reject("--dim {} takes one size; --input-shape takes several", printable(text));
  set_once(options.sizes, name, sizes[0], "--dim");
}

void add_input_shape(const std::string& text, ModelOptions& options) {
  const auto [name, sizes] = named_sizes(text, "--input-shape", "image=1x3x224x224");
  set_once(options.input_shapes, name, sizes, "--input-shape");
}

std::vector<TargetChoice> Options::choices(BackendId usual) const {
  std::vector<TargetChoice> all;
  for (const std::string& target : targets.empty() ? std::vector{hone::name(usual)} : targets) {
    all.push_back({printable(target, 200), printable(isa), threads});
  }
  return all;
}

std::vector<TargetChoice> Options::filters() const {
  if (!targets.empty()) return choices();
  if (isa.empty() && threads == 0) return {};
  return {{"", printable(isa), threads}};
}

bool Options::wants(const Target& target) const {
  const std::vector<TargetChoice> all = filters();
  return all.empty() ||
         std::ranges::any_of(all, [&](const TargetChoice& each) { return each.covers(target); });
}

}  // namespace hone
